"""Choose the device and precision from the hardware's features, never by timing, which varies."""

import ctypes
import os
import platform

import torch

from halfpint.utils.errors import HalfpintError
from halfpint.utils.gpus import claim_gpus
from halfpint.utils.hardware import available_cores, cpu_has_bf16, requested_device
from halfpint.utils.logging import warn

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
# In a smaller model, autocast's conversions take more time than its GEMMs save.
MIN_CPU_AUTOCAST_PARAMETERS = 10_000_000


def choose_device() -> torch.device:
    """Select and return this rank's GPU, or return the CPU if that is requested or all there is."""
    requested = requested_device()
    if requested != "cpu" and torch.backends.cuda.is_built():
        claim_gpus(1)
    if requested == "cpu" or not torch.cuda.is_available():
        if requested == "cuda":
            raise HalfpintError(
                f"a GPU was asked for, but PyTorch {torch.__version__} sees none. Check the driver "
                "and that this is a CUDA build, or ask for none (HALFPINT_DEVICE=cpu)."
            )
        return torch.device("cpu")
    local_rank, gpus = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if local_rank >= gpus:
        raise HalfpintError(
            f"there are more processes than this node's {gpus} GPUs. Give each a GPU of its own."
        )
    torch.cuda.set_device(local_rank)
    return torch.device("cuda", local_rank)


def uses_bf16(device: torch.device, precision: str, parameters: int) -> bool:
    """Return whether PyTorch trains under bf16 autocast. Warn if a request cannot be met."""
    on_gpu, is_small = device.type == "cuda", parameters < MIN_CPU_AUTOCAST_PARAMETERS
    if precision == "fp32" or (precision == "auto" and is_small and not on_gpu):
        return False
    has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else cpu_has_bf16()
    if precision == "bf16" and not has_bf16:
        hardware = "a GPU with bf16" if on_gpu else "AVX-512 BF16"
        warn(f"precision: bf16 needs {hardware}, or it is many times slower. Training in fp32.")
    return has_bf16


def configure_process(device: torch.device, threads: int) -> int:
    """Set PyTorch's and malloc's options. Return this rank's part of the node's `threads`."""
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # More threads than cores would be many times slower.
    threads = max(1, min(threads, available_cores()) // local_ranks)
    torch.set_num_threads(threads)
    if device.type != "cpu":
        # cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    if platform.libc_ver()[0] == "glibc":
        # By default, glibc returns every large tensor to the kernel, and page-faults it in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(M_MMAP_THRESHOLD, 1 << 25)
    return threads


def allow_tf32(device: torch.device) -> None:
    """Let a teacher's fp32 GEMMs use a GPU's tensor cores. TF32 holds an int8 exactly."""
    if device.type != "cpu":
        torch.backends.cuda.matmul.allow_tf32 = True
