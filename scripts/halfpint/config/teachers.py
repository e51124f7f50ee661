"""The `teacher` and `back_translation` sections. Both name a translator, of one of these kinds."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator

from halfpint.config.data import Languages
from halfpint.config.section import Section, as_typed, refusal
from halfpint.config.training import Model, Training, UpdatesAtLeastOnce
from halfpint.formats.layout import Role
from halfpint.inference.engine import MAX_BEAM

KINDS = ("none", "train", "huggingface", "halfpint", "command")


class NoTeacher(Section):
    """Students learn from the references alone."""

    example = "{kind: train}"
    habits = {
        "model": "It needs kind: train.",
        "train": "It needs kind: train or kind: huggingface.",
        "name": "It needs kind: huggingface.",
        "path": "It needs kind: halfpint.",
        "run": "It needs kind: command.",
    }

    kind: Literal["none"] = "none"


class SearchingTeacher(Section):
    beam: int | None = Field(default=None, ge=1, le=MAX_BEAM)
    """By default 4 for a teacher, and 1 for back-translation."""


class TrainedTeacher(SearchingTeacher):
    """Trained in the workflow, on the parallel corpus, with the run's vocabulary."""

    kind: Literal["train"]
    model: Model = Model()
    """By default it follows the corpus's size."""
    train: Annotated[Training, UpdatesAtLeastOnce] = Training()
    """As for a student."""


class HalfpintTeacher(SearchingTeacher):
    """A model file from an earlier run."""

    kind: Literal["halfpint"]
    path: Path
    """Its languages must be the run's."""


def _as_text(given: Any) -> Any:
    if not isinstance(given, str | None):  # The commit 0123456 would lose its 0.
        raise ValueError("YAML does not read this as text. Put it in quotes")
    return given


class HuggingFaceTeacher(SearchingTeacher):
    """A sequence-to-sequence model that transformers can load."""

    habits = dict.fromkeys(("path", "model"), "Give the hub name or the folder as name.")

    kind: Literal["huggingface"]
    name: str = Field(min_length=1)
    """On the hub, or a folder."""
    revision: Annotated[str | None, BeforeValidator(_as_text)] = None
    """A branch, tag or commit on the hub. The commit that it stands for is recorded."""
    languages: Languages | None = None
    """The model's own codes, where the run's do not single them out."""
    prefix: str | None = None
    """Put before each source, in place of the mark that the model's family uses there."""
    train: Annotated[Training, UpdatesAtLeastOnce] | None = None
    """Fine-tune it on the parallel corpus first."""

    @field_validator("train")
    @classmethod
    def _keeps_its_own_habits(cls, train: Training | None) -> Training | None:
        if train and train.dropout is not None:
            raise refusal("dropout", "a pretrained model keeps its own. Remove this key")
        if train and train.optimizer == "muon":
            raise refusal("optimizer", "a pretrained model is tuned with adamw. Remove this key")
        return train

    @property
    def folder(self) -> Path | None:
        """Loading the config has made a folder's name absolute."""
        return Path(self.name) if Path(self.name).is_absolute() else None


def _as_shell_line(given: Any) -> Any:
    return shlex.join(str(as_typed(word)) for word in given) if isinstance(given, list) else given


class CommandTeacher(Section):
    """A program that writes one line on stdout for each line on stdin."""

    habits = {"beam": "Give the beam to the program itself, in run."}

    kind: Literal["command"]
    run: Annotated[
        str,
        Field(min_length=1),
        BeforeValidator(_as_shell_line, json_schema_input_type=str | list[str | int]),
    ]
    """A line for `sh`, or a program and its arguments."""
    revision: Annotated[str | None, BeforeValidator(as_typed)] = None
    """Any label. Change it when the program has changed, and its work is redone."""
    folder: Path | None = None
    """Where it runs. By default, in the config's folder."""


def _kind(given: Any) -> Any:
    return (
        given.get("kind", "none") if isinstance(given, Mapping) else getattr(given, "kind", "none")
    )


def _known_kind(given: Any) -> Any:
    if _kind(given) not in KINDS:
        raise refusal("kind", f"must be one of {', '.join(KINDS)}, not {_kind(given)!r}")
    return given


Teacher = Annotated[
    Annotated[NoTeacher, Tag("<none>")]
    | Annotated[TrainedTeacher, Tag("<train>")]
    | Annotated[HuggingFaceTeacher, Tag("<huggingface>")]
    | Annotated[HalfpintTeacher, Tag("<halfpint>")]
    | Annotated[CommandTeacher, Tag("<command>")],
    Discriminator(lambda given: f"<{_kind(given)}>"),
    BeforeValidator(_known_kind),
]


class TeacherSettings(Section):
    role: Role = "teacher"
    seed: int = 1
    languages: Languages
    """Those that this teacher translates from and to."""
    teacher: Teacher
