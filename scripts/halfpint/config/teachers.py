"""Define the kinds of teacher that the `teacher` and `back_translation` sections can name."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from halfpint.config.data import Languages
from halfpint.config.section import Section, SwitchOr, key_error, reject_lossy_scalar
from halfpint.config.training import Model, Pretraining, TeacherTraining, Training
from halfpint.formats.layout import Role
from halfpint.inference.engine import MAX_BEAM

KINDS = ("none", "train", "huggingface", "halfpint", "parent", "command")


class _Teacher(Section):
    """This is the base class of all kinds."""

    @property
    def one_way_key(self) -> str | None:
        """Return a key whose value keeps the teacher from serving the reverse direction too."""
        return None

    def reversed(self) -> Self:
        """Return this teacher, set to the reverse direction."""
        return self


class NoTeacher(_Teacher):
    """This is the default, with no teacher: students train on the references alone."""

    example = "{kind: train}"
    key_hints = {
        "model": "It needs kind: train.",
        "train": "It needs kind: train or kind: huggingface.",
        "pretrain": "It needs kind: train or kind: huggingface.",
        "ensemble": "It needs kind: train.",
        "name": "It needs kind: huggingface.",
        "path": "It needs kind: halfpint.",
        "run": "It needs kind: command.",
    }

    kind: Literal["none"] = "none"


class CheckedTeacher(_Teacher):
    """This is the base class of all real teachers."""

    check: bool = True
    """Whether to stop the run if its output on a few validation lines is no translation."""


class BeamSearchTeacher(CheckedTeacher):
    """This is the base class of the teachers that halfpint decodes itself."""

    beam: int | None = Field(default=None, ge=1, le=MAX_BEAM)
    """The beam size. By default 4, but 1 for back-translation in a run of one direction."""


class TrainedTeacher(BeamSearchTeacher):
    """This teacher is trained from scratch on the parallel corpus, with the run's vocabulary."""

    switch_keys = ("pretrain",)

    kind: Literal["train"]
    model: Model = Model()
    """The teacher's architecture. By default it follows the corpus size."""
    pretrain: SwitchOr[Pretraining] = False
    """Whether to pre-train it first, by denoising all the run's text, or with which settings."""
    train: TeacherTraining = Training()
    """The teacher's training hyperparameters, with the same keys as a student's."""
    ensemble: int = Field(default=1, ge=1, le=16)
    """The number of models that are trained, each with another seed, and decode together."""

    @property
    def pretraining(self) -> Pretraining | None:
        return Pretraining() if self.pretrain is True else self.pretrain or None


class HalfpintTeacher(BeamSearchTeacher):
    """This teacher is a model file from an earlier run."""

    kind: Literal["halfpint"]
    path: Path
    """The model file. Its languages must match the run's."""


class ParentTeacher(BeamSearchTeacher):
    """This teacher is the students' `init_from`. It is the default for those that are pruned."""

    switch_keys = ("train",)

    kind: Literal["parent"]
    train: SwitchOr[TeacherTraining] = True
    """Whether to adapt it on `data.train` first, if there is any, or with which hyperparameters."""

    @property
    def training(self) -> Training:
        return self.train if isinstance(self.train, Training) else Training()


def _require_string(value: Any) -> Any:
    if not isinstance(value, str | None):  # The commit 0123456 would lose its 0.
        raise ValueError("YAML does not read this as text. Put it in quotes")
    return value


class ContinuedPretraining(Pretraining):
    """These keys set the continued pre-training of a BART, mBART or T5 model."""

    trim_vocabulary: bool = False
    """Whether to first delete the pieces that the run's text lacks, which saves much memory."""


class HuggingFaceTeacher(BeamSearchTeacher):
    """This teacher is a pretrained sequence-to-sequence model that transformers can load."""

    key_hints = dict.fromkeys(("path", "model"), "Give the hub name or the folder as name.")

    switch_keys = ("pretrain",)

    kind: Literal["huggingface"]
    name: str = Field(min_length=1)
    """The model's name on the Hugging Face hub, or a local folder."""
    revision: Annotated[str | None, BeforeValidator(_require_string)] = None
    """A branch, tag or commit on the hub. The commit that it resolves to is recorded."""
    languages: Languages | None = None
    """The model's language codes, if the run's codes do not identify them."""
    new_languages: dict[str, str] = {}
    """The run's languages that an mBART model lacks, each with the code that it starts from."""
    prefix: str | None = None
    """The text before each source, instead of the model's usual language tag or task prompt."""
    engine: Literal["auto", "transformers"] = "auto"
    """On a CPU, `auto` decodes in int8 with CTranslate2 if it can. `transformers` uses fp32."""
    pretrain: SwitchOr[ContinuedPretraining] = False
    """Whether a BART, mBART or T5 model first goes on with its denoising, on the run's text."""
    train: TeacherTraining | None = None
    """The hyperparameters to fine-tune it with first, on the parallel corpus."""

    @field_validator("pretrain", "train")
    @classmethod
    def _reject_dropout_and_muon(cls, train: Training | bool | None) -> Training | bool | None:
        if not isinstance(train, Training):
            return train
        for key in ("dropout", "r_drop"):
            if getattr(train, key) is not None:
                raise key_error(key, "a pretrained model keeps its dropout. Remove this key")
        if train.optimizer == "muon":
            raise key_error("optimizer", "a pretrained model is tuned with adamw. Remove this key")
        return train

    @model_validator(mode="after")
    def _check_new_languages_are_learned(self) -> Self:
        if self.new_languages and not (self.pretrain or self.train):
            raise key_error("new_languages", "nothing would teach them. Add pretrain or train")
        return self

    @property
    def pretraining(self) -> ContinuedPretraining | None:
        return ContinuedPretraining() if self.pretrain is True else self.pretrain or None

    @property
    def one_way_key(self) -> str | None:
        return "prefix" if self.prefix else None

    def reversed(self) -> Self:
        return self.model_copy(update={"languages": self.languages and self.languages.swapped()})

    @property
    def folder(self) -> Path | None:
        """Return the local folder, or None for a hub name. Loading makes a folder absolute."""
        return Path(self.name) if Path(self.name).is_absolute() else None


def _join_arguments(command: Any) -> Any:
    if isinstance(command, list):
        return shlex.join(str(reject_lossy_scalar(word)) for word in command)
    return command


class CommandTeacher(CheckedTeacher):
    """This teacher is a program that writes one line to stdout for each line on stdin."""

    key_hints = {"beam": "Give the beam to the program itself, in run."}

    kind: Literal["command"]
    run: Annotated[
        str,
        Field(min_length=1),
        BeforeValidator(_join_arguments, json_schema_input_type=str | list[str | int]),
    ]
    """The shell command for `sh`, or a list of a program and its arguments."""
    revision: Annotated[str | None, BeforeValidator(reject_lossy_scalar)] = None
    """Any version label. Change it when the program changes, to redo its translations."""
    folder: Path | None = None
    """The command's working directory. By default, the config's folder."""
    timeout: float | None = Field(default=None, gt=0, le=1e6)
    """The seconds that it may go without writing to stdout. By default 300, and 5 per line sent."""

    @property
    def one_way_key(self) -> str:
        return "run"


def _kind_of(teacher: Any) -> Any:
    is_raw = isinstance(teacher, Mapping)
    return teacher.get("kind", "none") if is_raw else getattr(teacher, "kind", "none")


def _check_kind(teacher: Any) -> Any:
    if (kind := _kind_of(teacher)) not in KINDS:
        raise key_error("kind", f"must be one of {', '.join(KINDS)}, not {kind!r}")
    return teacher


Teacher = Annotated[
    Annotated[NoTeacher, Tag("<none>")]
    | Annotated[TrainedTeacher, Tag("<train>")]
    | Annotated[HuggingFaceTeacher, Tag("<huggingface>")]
    | Annotated[HalfpintTeacher, Tag("<halfpint>")]
    | Annotated[ParentTeacher, Tag("<parent>")]
    | Annotated[CommandTeacher, Tag("<command>")],
    Discriminator(lambda teacher: f"<{_kind_of(teacher)}>"),
    BeforeValidator(_check_kind),
]


class TeacherSettings(Section):
    """These are the settings of a job that runs or fine-tunes one teacher."""

    role: Role = "teacher"
    seed: int = 1
    languages: Languages  # The teacher's direction, which back-translation reverses.
    teacher: Teacher
    both_directions: bool = False  # The config's `teacher` serves both roles.
    # These two are for kind parent.
    parent_name: str = "parent"
    adapts: bool = False
