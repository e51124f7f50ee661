"""Define what every kind of teacher provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from pydantic import BaseModel

from halfpint.config.preflight import Preflight
from halfpint.config.teachers import TeacherSettings
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_json
from halfpint.utils.hardware import peak_memory_mb
from halfpint.utils.iterables import batched

ASSUMED_PARAMETER_COUNT = 600_000_000  # For a teacher of unknown size.
UNKNOWN_LICENCE = "unknown, as its model card could not be read"
NOT_IDENTITY = {"beam", "path", "folder", "check", "timeout"}

TeacherConfig = TypeVar("TeacherConfig")


class Card(BaseModel):
    """A card identifies a teacher in the report. It has no absolute path, so a run can move."""

    kind: str
    name: str
    revision: str | None = None  # Its commit on the hub, or a command's label.
    sha256: str | None = None  # Of its file or folder.
    direction: str | None = None  # The prefix or the codes that tell it the language pair.
    licence: str | None = None
    dtype: str = "unknown"
    engine: str | None = None  # Only if the config insists on one.
    model: str | None = None  # Its file or folder, if the run's folder holds one.
    parameters: int = 0
    bytes: int = 0
    selected_update: int = 0
    ensemble: int = 1  # Each model has a hash. The parameters and bytes are their sums.
    pretraining: dict[str, Any] | None = None  # What its continued pre-training noted.

    def save(self, folder: Path, role: str) -> None:
        write_json(folder / layout.teacher_card(role), self.model_dump())

    @classmethod
    def load(cls, folder: Path, role: str) -> Self:
        return cls.model_validate(read_json(folder / layout.teacher_card(role)))


class Teacher(ABC):
    """This is the interface of a loaded teacher, which translates text to n-best lists."""

    engine: str
    kernel: str
    dtype: str | None = None  # What it computes in, if that is not its card's.
    threads: int  # How many of the job's threads it uses.

    @abstractmethod
    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        """Return at least one normalized translation of each line, best first."""

    def unknown_characters(self, text: str) -> set[str]:
        """Return the text's characters that the teacher is known to be unable to read."""
        return set()

    def peak_memory_mb(self) -> float:
        return peak_memory_mb()


class TeacherKind(ABC, Generic[TeacherConfig]):
    """This is the interface of a teacher that is not loaded yet. Planning uses it without torch."""

    chunk_lines: ClassVar[int]  # Lines per request: about a minute's work, which a kill loses.
    timed_lines: ClassVar[int]  # How many lines it can afford to be timed on.
    describes_quickly: ClassVar[bool] = True  # Whether `describe` may run on a login node.

    def __init__(self, settings: TeacherSettings) -> None:
        self.settings, self.role = settings, settings.role
        self.config = cast(TeacherConfig, settings.teacher)

    @property
    def is_trained(self) -> bool:
        """Return whether the workflow trains it as it does a student."""
        return False

    @property
    def is_finetuned(self) -> bool:
        return False

    @property
    def pretrained_role(self) -> Role | None:
        """Return the role in whose folder its pre-training is continued, if it is."""
        return None

    @property
    def needs_download(self) -> bool:
        return False

    @property
    def model_file(self) -> Path | None:
        """Return the teacher's halfpint model file in the run's folder, if it has one."""
        return None

    @property
    def other_members(self) -> list[Path]:
        """Return the files of the models that decode together with `model_file`."""
        return []

    @property
    def owning_role(self) -> Role:
        """Return the role whose config section this is. One teacher may serve both."""
        return "teacher" if self.settings.both_directions else self.role

    def parameters(self) -> int:
        """Return the model's size, from which its jobs' resources follow."""
        return ASSUMED_PARAMETER_COUNT

    def identity(self, checksums: Mapping[str, str]) -> dict[str, Any]:
        """Return the settings that tell teachers apart. Paths are left out, so files can move."""
        return self.settings.teacher.model_dump(
            mode="json", exclude_defaults=True, exclude=NOT_IDENTITY
        )

    @abstractmethod
    def preflight(self, preflight: Preflight) -> None:
        """Refuse, before any job starts, a teacher that cannot work."""

    @abstractmethod
    def describe(self, folder: Path) -> Card:
        """Check that the teacher can translate the language pair, and return its card."""

    def download(self, folder: Path) -> None:
        """Fetch the teacher if it `needs_download`, and note in `folder` what was fetched."""
        raise HalfpintError(f"a teacher of kind {self.settings.teacher.kind} needs no download.")

    def prepare(self, folder: Path, threads: int) -> Card:
        """Fine-tune the teacher if it `is_finetuned`, and return its card."""
        return self.describe(folder)

    @abstractmethod
    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        """Load the teacher whose card is in `folder`. With `gpu`, HALFPINT_DEVICE decides where."""

    def translate(self, teacher: Teacher, lines: Iterable[str], beam: int) -> Iterator[str]:
        """Yield the loaded teacher's best translation of each line."""
        for chunk in batched(lines, self.chunk_lines):
            yield from (best for best, *_ in teacher.n_best(chunk, beam))

    def reference_translator(
        self, folder: Path, threads: int, engine: str, beam: int
    ) -> Callable[[list[str]], Iterable[str]]:
        """Return the function whose translations stand in for missing references."""
        return partial(
            self.translate, self.load(folder, threads, gpu=True, engine=engine), beam=beam
        )
