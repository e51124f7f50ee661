"""Describe the memory and time that a job requests, and the hardware that it is given."""

import math
from typing import NamedTuple

BASE_BYTES, TORCH_BYTES = 1e9, 3e9  # For a Python process without PyTorch, and with it.
BASE_MINUTES = 15
MAX_MINUTES = 24 * 60  # Many partitions allow no more. Longer jobs resume in a new one.
# These speeds are a slow core's, so that a job on any core finishes in time.
FLOPS = 1e10
TEXT_BYTES_PER_SECOND = 2e6
GPU_SPEEDUP = 200  # Over one such core.


class Resources(NamedTuple):
    """A job needs this much. Each retry gets more, as a job killed for memory cannot say so."""

    bytes: float
    seconds: float = 0

    def mem_mb(self, attempt: int) -> int:
        return math.ceil(self.bytes / 1e6) * attempt

    def runtime_minutes(self, attempt: int) -> int:
        return min(math.ceil(BASE_MINUTES + self.seconds / 60) * attempt, MAX_MINUTES)


class Allocation(NamedTuple):
    """A job runs on this hardware, which the user's profile may have changed."""

    threads: int
    gpus: int = 0
    processes: int = 1  # On each node.

    def seconds_for(self, operations: float) -> float:
        return operations / FLOPS / (GPU_SPEEDUP * self.gpus or self.threads)
