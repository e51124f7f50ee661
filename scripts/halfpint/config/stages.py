"""Each stage's share of the config. A stage reruns when its share changes, and only then."""

from pathlib import Path
from typing import Any

from halfpint.config.data import Data, Languages, Vocab
from halfpint.config.distillation import Augment
from halfpint.config.schema import Gates
from halfpint.config.section import Section
from halfpint.config.shortlist import ShortlistSizes
from halfpint.formats.layout import ExportTarget, Role


class CorpusSettings(Data):
    languages: Languages | None = None
    """For the language filter, and for files that hold both."""


class VocabSettings(Section):
    seed: int
    vocab: Vocab


class ShardSettings(Section):
    revision: int = 0
    shard: int = 1
    shards: int = 1
    beam: int = 1
    closest_to_reference: bool = False


class MergeSettings(Section):
    role: Role
    shards: int
    max_ratio: float | None
    tests: list[str]
    weighted: bool = False


class MixSettings(Section):
    seed: int = 1
    roles: list[Role] = []
    """Whose output joins the references."""
    shares: dict[str, float] = {}
    """Of `references` or of a role. A part with none is there once."""
    augment: Augment | None = None


class ShortlistSettings(Section):
    sizes: ShortlistSizes = ShortlistSizes()
    engine: str = "auto"
    beam: int = 1


class ReportSettings(Section):
    name: str
    languages: Languages
    systems: list[tuple[str, str, str]]
    """Student, stage and dtype."""
    tests: list[str]
    teachers: list[Role] = []
    distilled: list[Role] = []
    shortlisted: list[str] = []
    shortlisted_4bit: list[str] = []
    exports: list[tuple[str, ExportTarget]] = []


class PageSettings(Section):
    engine: str = "auto"
    gates: Gates = Gates()
    trainings: list[Path] = []
    """Their checkpoints."""


class Origin(Section):
    """What reproduces a run."""

    config: dict[str, Any] = {}
    checksums: dict[str, str] = {}
