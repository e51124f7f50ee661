"""Track a long job's progress, and save it beside the checkpoint for `halfpint status`."""

import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

from halfpint.utils.files import read_json, write_json


def progress_file(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".position.json")


class Progress(NamedTuple):
    """A `Progress` says that a job has finished `done` of `total` updates, lines or such."""

    unit: str
    done: int
    total: int
    seconds_left: float

    @classmethod
    def read(cls, checkpoint: Path) -> Self | None:
        try:
            return cls(**read_json(progress_file(checkpoint)))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write(self, checkpoint: Path) -> None:
        write_json(progress_file(checkpoint), self._asdict())

    def __str__(self) -> str:
        return f"{self.unit} {self.done}/{self.total}"

    @property
    def time_left(self) -> str:
        return f"{format_duration(self.seconds_left)} left"


class ProgressMeter:
    """A `ProgressMeter` estimates the time left from the throughput since the last resume."""

    def __init__(self, unit: str, total: int) -> None:
        self._unit, self._total = unit, total
        self._start_time = time.monotonic()
        self._processed_count = 0

    def advance(self, amount: int, done: int) -> Progress:
        """Record `amount` more units, which bring the job's count to `done`."""
        self._processed_count += amount
        seconds_per_unit = (time.monotonic() - self._start_time) / self._processed_count
        total = max(self._total, done)
        return Progress(self._unit, done, total, seconds_per_unit * (total - done))


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
