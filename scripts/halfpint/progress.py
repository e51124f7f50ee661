"""How far a long job is. It leaves that beside its checkpoint, where `halfpint status` looks."""

import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

from halfpint import layout
from halfpint.files import read_json, write_json


class Position(NamedTuple):
    unit: str
    done: int
    total: int
    seconds_left: float

    @classmethod
    def read(cls, checkpoint: Path) -> Self | None:
        path = layout.position(checkpoint)
        return cls(**read_json(path)) if path.exists() else None

    def write(self, checkpoint: Path) -> None:
        write_json(layout.position(checkpoint), self._asdict())

    def __str__(self) -> str:
        return f"{self.unit} {self.done}/{self.total}"

    @property
    def time_left(self) -> str:
        return f"{clock(self.seconds_left)} left"


class Pace:
    """Judges the time left by the work of this process alone."""

    def __init__(self, unit: str, total: int) -> None:
        self._unit, self._total = unit, total
        self._started, self._worked = time.monotonic(), 0

    def advance(self, amount: int, done: int) -> Position:
        self._worked += amount
        each = (time.monotonic() - self._started) / self._worked
        total = max(self._total, done)
        return Position(self._unit, done, total, each * (total - done))


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
