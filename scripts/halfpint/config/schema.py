"""The whole config."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from halfpint.config.data import Data, Languages, Vocab
from halfpint.config.section import Name, OneOrMore, Section
from halfpint.config.training import Student, Training
from halfpint.engine import MAX_BEAM, Dtype

# `--config` gives numbers as text.
Bits = Annotated[Literal[8], BeforeValidator(lambda bits: 8 if bits == "8" else bits)]


class Teacher(Section):
    example = "{kind: none}"
    habits = dict.fromkeys(
        ("model", "train", "name", "path", "run"), "This release offers no teachers."
    )

    kind: Literal["none"] = "none"
    """Students learn from the references."""


class Quantize(Section):
    example = "{bits: [8]}"

    bits: Annotated[list[Bits], OneOrMore] = Field(default=[8], min_length=1)


class Evaluate(Section):
    example = "{dtypes: [int8]}"

    dtypes: Annotated[list[Dtype], OneOrMore] = Field(default=["bf16", "int8"], min_length=1)
    """What the 8-bit files are computed in."""
    engine: Literal["auto", "native", "torch"] = "auto"
    beam: int = Field(default=1, ge=1, le=MAX_BEAM)
    batch_size: int = Field(default=32, ge=1)
    """Sentences translated together."""
    latency_sentences: int = Field(default=200, ge=1)
    """How many test sentences are timed one by one."""

    @field_validator("dtypes")
    @classmethod
    def _each_once(cls, dtypes: list[Dtype]) -> list[Dtype]:
        return list(dict.fromkeys(dtypes))


class Gates(Section):
    """No gates exist in this release."""


class Config(Section):
    """A halfpint run. Only `languages` and `data.train` are required."""

    habits = {key: f"It belongs to a student: students.NAME.{key}." for key in ("train", "model")}

    name: Name = "default"
    """Results go to results/NAME/ in the working folder."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    languages: Languages
    data: Data
    vocab: Vocab = Vocab()
    teacher: Teacher = Teacher()
    students: dict[Name, Student] = Field(default={"student": Student()}, min_length=1)
    finetune: Training = Training()
    """The quantization-aware fine-tune of every student."""
    quantize: Quantize = Quantize()
    evaluate: Evaluate = Evaluate()
    export: list[str] = Field(default=[], max_length=0)
    """No export formats exist in this release."""
    gates: Gates = Gates()
