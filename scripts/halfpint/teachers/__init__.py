"""Teachers, one module for each kind. They exchange text, so they need no shared vocabulary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self

from pydantic import BaseModel

from halfpint.formats import layout
from halfpint.utils.files import read_json, write_json


class Teacher(Protocol):
    @property
    def chunk_lines(self) -> int:
        """How many lines to ask for at once: about a minute's work, which is what a kill loses."""

    @property
    def timed_lines(self) -> int:
        """How many lines it can afford to be timed on."""

    @property
    def runs_apart(self) -> bool:
        """Whether it works in processes of its own, with their own memory and threads."""

    @property
    def engine(self) -> str: ...

    @property
    def kernel(self) -> str: ...

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        """For each line, at least one translation, best first. They are normalized."""


class Card(BaseModel):
    """What the summary says of a teacher. It names no place, so that a run's folder can move."""

    kind: str
    name: str
    revision: str | None = None  # Its commit on the hub, or a command's label.
    sha256: str | None = None  # Of its file or folder.
    direction: str | None = None  # How it is told its languages.
    licence: str | None = None
    dtype: str = "unknown"
    model: str | None = None  # Its file or folder, if the run's folder holds one.
    parameters: int = 0
    bytes: int = 0
    selected_update: int = 0

    def save(self, folder: Path, role: str) -> None:
        write_json(folder / layout.teacher_card(role), self.model_dump())

    @classmethod
    def load(cls, folder: Path, role: str) -> Self:
        return cls.model_validate(read_json(folder / layout.teacher_card(role)))
