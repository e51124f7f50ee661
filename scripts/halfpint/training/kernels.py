"""Choose the C++ training kernel from the CPU's features, never by timing, which varies."""

import os
from typing import NamedTuple

from halfpint.formats.architecture import Architecture
from halfpint.inference import native
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

KERNEL_VARIABLE = "HALFPINT_TRAINING_KERNEL"


class Kernel(NamedTuple):
    name: str
    bf16: bool


def supported_kernels() -> list[Kernel]:
    """Return this CPU's training kernels, fastest first. Without AVX2 or a build there are none."""
    training = getattr(native.load_extension(), "training", None) if native.is_built() else None
    return [Kernel(*fields) for fields in training.kernels()] if training else []


def choose_kernel(precision: str) -> Kernel | None:
    """Return the fastest kernel of this precision, or None to train with PyTorch.

    HALFPINT_TRAINING_KERNEL rules out every kernel that is faster than the one that it names.
    """
    kernels = supported_kernels()
    names = [*(kernel.name for kernel in kernels), "torch"]
    if (requested := os.environ.get(KERNEL_VARIABLE) or names[0]) not in names:
        raise HalfpintError(
            f"{KERNEL_VARIABLE}={requested}: this CPU and build have no such kernel. "
            f"Unset it, or use one of: {', '.join(names)}."
        )
    kernels = kernels[names.index(requested) :]
    for kernel in kernels:
        if precision in ("auto", "bf16" if kernel.bf16 else "fp32"):
            return kernel
    if kernels:
        warn("precision: bf16 needs AVX-512 BF16, or it is many times slower. Training in fp32.")
    return kernels[0] if kernels else None


def preferred_tokens(architecture: Architecture) -> int:
    """Return the fastest size of a micro-batch for the C++ kernels, in target tokens.

    A small one stays in the cache, but reads the weights for fewer tokens.
    """
    return max(384, 3 * architecture.width) // architecture.decoder_rows
