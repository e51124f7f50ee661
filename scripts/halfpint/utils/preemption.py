"""Stop a long job cleanly on SIGTERM, or shortly before SLURM's time limit."""

import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

# The workflow sets this in the jobs that it submits, so a user's allocation is never requeued.
REQUEUE_VARIABLE = "HALFPINT_REQUEUE"
MARGIN_FRACTION = 0.25  # A job stops with this share of its time left, up to the maximum below.
MAX_MARGIN_SECONDS = 600
STOPPED = "stopped at a request to terminate. Run the same command to resume."


class Preemption:
    """A `Preemption` tells a job when it must save a checkpoint and stop."""

    def __init__(self) -> None:
        self._got_sigterm = False
        self._job_id = os.environ.get(REQUEUE_VARIABLE) and os.environ.get("SLURM_JOB_ID")
        left = _seconds_left(self._job_id) if self._job_id else math.inf
        self._deadline = time.monotonic() + left - min(MARGIN_FRACTION * left, MAX_MARGIN_SECONDS)

    @property
    def should_stop(self) -> bool:
        return self._got_sigterm or time.monotonic() > self._deadline

    def requeue(self) -> None:
        """Requeue the SLURM job, once it has saved. Unlike a failure, this costs no retry."""
        if self._job_id and not self._got_sigterm:  # SIGTERM may be the user's `scancel`.
            info("the time limit is near, so the job goes back into the queue")
            if subprocess.run(["scontrol", "requeue", self._job_id], check=False).returncode:
                warn("SLURM refused. Only the profile's `retries` will submit the job again.")

    def handle_sigterm(self, *_: object) -> None:
        self._got_sigterm = True


@contextmanager
def preemptible() -> Iterator[Preemption]:
    """Yield a `Preemption` that handles SIGTERM until the block ends."""
    preemption = Preemption()
    previous_handler = signal.signal(signal.SIGTERM, preemption.handle_sigterm)
    try:
        yield preemption
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


@contextmanager
def stopping_on_sigterm(error: Callable[[], HalfpintError]) -> Iterator[None]:
    """Raise at once on SIGTERM, for work that has nothing to save but must clean up."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # SLURM sends it twice.
        raise error()

    previous_handler = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def preempted_error(step: str) -> HalfpintError:
    return HalfpintError(f"stopped at {step}, which is saved. Run the same command to resume.")


def parse_slurm_time(text: str) -> float:
    """Return `[DAYS-][HOURS:]MINUTES:SECONDS` in seconds, or infinity for `UNLIMITED` or such."""
    if not (match := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text.strip())):
        return math.inf
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _seconds_left(job_id: str) -> float:
    try:
        command = ["squeue", "--noheader", "--format=%L", f"--jobs={job_id}"]
        return parse_slurm_time(subprocess.check_output(command, text=True, timeout=60))
    except (OSError, subprocess.SubprocessError):
        warn("squeue gave no time limit. If the job times out, its last checkpoint is kept.")
        return math.inf
