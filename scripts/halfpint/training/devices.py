"""Choosing the device and the arithmetic: by what the hardware has, never by a timed trial."""

import ctypes
import os
import platform

import torch

from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import available_cores, cpu_has_bf16, requested_device
from halfpint.utils.logging import warn


def choose_device() -> torch.device:
    wanted = requested_device()
    if wanted != "cpu" and torch.cuda.is_available():
        return _own_gpu()
    if wanted == "cuda":
        raise HalfpintError(
            f"a GPU was asked for, but PyTorch {torch.__version__} sees none. Check the driver and "
            "that this is a CUDA build, or ask for none (HALFPINT_DEVICE=cpu)."
        )
    return torch.device("cpu")


def _own_gpu() -> torch.device:
    index, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= count:
        raise HalfpintError(
            f"there are more processes than this node's {count} GPUs. Give each a GPU of its own."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def uses_bf16(device: torch.device, precision: str) -> bool:
    if precision == "fp32":
        return False
    on_gpu = device.type == "cuda"
    has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else cpu_has_bf16()
    if precision == "bf16" and not has_bf16:
        needed = "a GPU with bf16" if on_gpu else "AVX-512 BF16"
        warn(f"precision: bf16 needs {needed}, or it is many times slower. Training in fp32.")
    return has_bf16


def configure_process(device: torch.device, threads: int) -> None:
    """`threads` is for all the processes on this node. Surplus ones slow it many times over."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    torch.set_num_threads(max(1, min(threads, available_cores()) // processes))
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc hands every large tensor back to the kernel, and faults it in again.
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)
