"""Leaving a long job in good order: on SIGTERM, or as SLURM's time limit draws near."""

import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

# The workflow sets it in the jobs that it submitted. An allocation of the user's is left alone.
REQUEUE_VARIABLE = "HALFPINT_REQUEUE"
MARGIN_SHARE = 0.25
MAX_MARGIN_SECONDS = 600


class Preemption:
    def __init__(self) -> None:
        self._terminated = False
        self._job = os.environ.get("SLURM_JOB_ID") if os.environ.get(REQUEUE_VARIABLE) else None
        left = _seconds_left(self._job) if self._job else math.inf
        self._deadline = time.monotonic() + left - min(MARGIN_SHARE * left, MAX_MARGIN_SECONDS)

    @property
    def due(self) -> bool:
        return self._terminated or time.monotonic() > self._deadline

    def requeue(self) -> None:
        """Once the work is saved. Unlike a failure, this uses up none of Snakemake's retries."""
        if self._job and not self._terminated:  # SIGTERM may be the user's `scancel`.
            info("the time limit is near, so the job goes back into the queue")
            if subprocess.run(["scontrol", "requeue", self._job], check=False).returncode:
                warn("SLURM refused. Only the profile's `retries` will submit the job again.")

    def terminate(self, *_: object) -> None:
        self._terminated = True


@contextmanager
def preemptible() -> Iterator[Preemption]:
    pause = Preemption()
    before = signal.signal(signal.SIGTERM, pause.terminate)
    try:
        yield pause
    finally:
        signal.signal(signal.SIGTERM, before)


def preempted_error(place: str) -> HalfpintError:
    return HalfpintError(f"stopped at {place}, which is saved. The same command goes on from it.")


def parse_slurm_time(text: str) -> float:
    """[DAYS-][HOURS:]MINUTES:SECONDS. Anything else, such as UNLIMITED, is no limit."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text.strip())):
        return math.inf
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _seconds_left(job: str) -> float:
    try:
        asked = ["squeue", "--noheader", "--format=%L", f"--jobs={job}"]
        return parse_slurm_time(subprocess.check_output(asked, text=True, timeout=60))
    except (OSError, subprocess.SubprocessError):
        warn("squeue does not tell the time limit. If it strikes, the last checkpoint is kept.")
        return math.inf
