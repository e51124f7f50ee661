"""Predict training times on this machine from a formula. `halfpint estimate` measures them."""

import shutil
from typing import NamedTuple, Self

from halfpint.formats.architecture import Architecture
from halfpint.stages import train
from halfpint.utils.hardware import available_cores, requested_device

FLOPS_PER_PARAMETER = 6  # For each token: 2 in the forward pass, and 4 in the backward pass.
CORE_FLOPS_PER_SECOND = 5e10  # Measured in training, on one core with AVX2.
CORE_SCALING_EXPONENT = 0.7  # N cores are roughly N ** 0.7 times as fast as one.
GPU_SPEEDUP_OVER_CORE = 100  # A rough guess.


class Machine(NamedTuple):
    name: str
    speedup: float  # Over one core.

    @classmethod
    def detect(cls) -> Self:
        if requested_device() != "cpu" and shutil.which("nvidia-smi"):
            return cls("this machine's GPU", GPU_SPEEDUP_OVER_CORE)
        cores = min(available_cores(), train.THREADS)
        return cls(f"{cores} core{'s' * (cores > 1)}", cores**CORE_SCALING_EXPONENT)

    def hours(self, architecture: Architecture, target_tokens: float) -> float:
        """Return how long it takes to train on so many tokens."""
        flops = FLOPS_PER_PARAMETER * architecture.parameters * target_tokens
        return flops / (CORE_FLOPS_PER_SECOND * self.speedup) / 3600

    def duration(self, hours: float) -> str:
        time = f"{hours:.0f} hours" if hours >= 1.5 else f"{max(2, round(60 * hours))} minutes"
        return f"very roughly {time} on {self.name}"
