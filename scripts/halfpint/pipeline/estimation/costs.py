"""What the trials find, and how that adds up to a run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import max_rss_mb


class Cost(NamedTuple):
    """Of a rule's jobs for one student or teacher."""

    rule: str
    subject: str
    seconds: float  # Of each job.
    memory_mb: float
    disk_bytes: float = 0  # Of all of them.
    jobs: int = 1
    threads: int = 1  # Or 0, for a job that runs alone.


class Findings(NamedTuple):
    costs: list[Cost]
    model_bytes: dict[str, int] = {}  # By the file's path in the run's folder.


def wall_seconds(costs: Iterable[Cost], cores: int | None) -> dict[str, float]:
    """For each rule. Its jobs run side by side: on a cluster all, and else as the cores allow."""
    seconds = {}
    for rule, group in groupby(sorted(costs), lambda cost: cost.rule):
        own = list(group)
        work = sum(cost.seconds * cost.jobs for cost in own)
        at_once = max(1, cores // (own[0].threads or cores)) if cores else sys.maxsize
        seconds[rule] = max(work / at_once, *(cost.seconds for cost in own))
    return seconds


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def repeated(work: Callable[[], object], seconds: float, most: int) -> float:
    """The mean time of as many calls as fill `seconds`."""
    times = [timed(work)]
    while sum(times) < seconds and len(times) < most:
        times.append(timed(work))
    return sum(times) / len(times)


class Call(NamedTuple):
    seconds: float
    memory_mb: float

    def scaled(self, growth: float, start: float) -> float:
        """Its time for so much more work. Starting the process takes the same."""
        return start + max(0, self.seconds - start) * growth


def call(*words: object) -> Call:
    """A halfpint command, in a process of its own."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "halfpint", *map(str, words)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        said = "".join(process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise HalfpintError(said.rpartition("error: ")[2].strip() or f"`{words[0]}` was killed.")
    return Call(time.perf_counter() - start, max_rss_mb(usage))
