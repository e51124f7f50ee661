"""The whole config."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from halfpint.config.data import Data, Languages, Vocab
from halfpint.config.distillation import Distill
from halfpint.config.section import Name, OneOrMore, Section, refusal
from halfpint.config.shortlist import ShortlistChoice, ShortlistSizes
from halfpint.config.teachers import NoTeacher, SearchingTeacher, Teacher
from halfpint.config.training import Finetuning, Student, Targets, Training
from halfpint.formats.layout import ExportTarget, Role
from halfpint.inference.engine import MAX_BEAM, Dtype

# `--config` gives numbers as text.
Bits = Annotated[
    Literal[8, 4], BeforeValidator(lambda bits: int(bits) if bits in ("8", "4") else bits)
]


class Quantize(Section):
    """The sizes that each student is rounded to."""

    example = "{bits: [8, 4]}"

    bits: Annotated[list[Bits], OneOrMore] = Field(default=[8], min_length=1)
    """Each gets a fine-tune and a binarized file."""

    @field_validator("bits")
    @classmethod
    def _each_once(cls, bits: list[Bits]) -> list[Bits]:
        return sorted(set(bits), reverse=True)


class Evaluate(Section):
    """How the test sets are translated and timed."""

    example = "{dtypes: [int8]}"

    dtypes: Annotated[list[Dtype], OneOrMore] = Field(default=["bf16", "int8"], min_length=1)
    """What the binarized files are computed in. The fp32 student always runs in fp32."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """auto is native, if it is built."""
    beam: int = Field(default=1, ge=1, le=MAX_BEAM)
    """1 is greedy."""
    batch_size: int = Field(default=32, ge=1)
    """Sentences translated together."""
    latency_sentences: int = Field(default=200, ge=1)
    """How many test sentences are timed one by one."""

    @field_validator("dtypes")
    @classmethod
    def _each_once(cls, dtypes: list[Dtype]) -> list[Dtype]:
        return list(dict.fromkeys(dtypes))


class Gates(Section):
    """Limits for each student's chosen model. A broken one fails the run, after its report."""

    example = "{max_bleu_loss: 0.5, max_bytes: 2000000}"

    max_bleu_loss: float | None = None
    """Against its own fp32 model, on each test set."""
    max_teacher_bleu_loss: float | None = None
    """Against the teacher, on each test set."""
    max_bytes: int | None = Field(default=None, gt=0)
    """Of the file, with any shortlist."""
    max_latency_ms: float | None = Field(default=None, gt=0)
    """The median for one sentence, on one thread."""


class Config(Section):
    """A halfpint run. Only `languages` and `data.train` are required."""

    switches = ("shortlist",)
    habits = {
        key: f"It belongs to a student: students.NAME.{key}."
        for key in ("train", "model", "augment", "init_from", "baseline")
    }

    name: Name = "default"
    """Results go to results/NAME/ in the working folder."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    """Of everything that is drawn at random."""
    languages: Languages
    """From which, and into which."""
    data: Data
    """The corpus, and its cleaning."""
    vocab: Vocab = Vocab()
    """The word pieces."""
    teacher: Teacher = NoTeacher()
    """Translates the parallel source and data.mono.source, for the students to learn from."""
    back_translation: Teacher = NoTeacher()
    """Translates data.mono.target into the source language."""
    distill: Distill = Distill()
    """What students do with the teachers' output."""
    students: dict[Name, Student] = Field(default={"student": Student()}, min_length=1)
    """By name. They share the corpus and the teachers."""
    finetune: Finetuning = Training()
    """The quantization-aware fine-tune of every student."""
    quantize: Quantize = Quantize()
    """8 bits, 4, or both."""
    evaluate: Evaluate = Evaluate()
    """The scores and timings of the report."""
    shortlist: ShortlistChoice = "auto"
    """A lexical shortlist in binarized files. auto: in those that are exported to Bergamot."""
    export: Targets = []
    """The engines that each student is written for."""
    gates: Gates = Gates()
    """Limits that fail the run."""

    @property
    def teachers(self) -> dict[Role, Teacher]:
        both: dict[Role, Teacher] = {
            "teacher": self.teacher,
            "back_translation": self.back_translation,
        }
        return {role: teacher for role, teacher in both.items() if teacher.kind != "none"}

    @property
    def distilled_roles(self) -> list[Role]:
        """The teachers whose translations have any share in the students' data."""
        shares = self.distill.shares
        rest = 1 - sum(shares.values())
        return [role for role in self.teachers if shares.get(role, rest) > 0]

    @property
    def exports(self) -> list[tuple[str, ExportTarget]]:
        return [(name, target) for name in self.students for target in self.targets_of(name)]

    def shortlisted(self, bits: int) -> list[str]:
        asked = self.students if bits in self.quantize.bits else []
        return [name for name in asked if self.shortlist_of(name, bits)]

    def targets_of(self, student: str) -> list[ExportTarget]:
        own = self.students[student].export
        return sorted(set(self.export if own is None else own))

    def shortlist_of(self, student: str, bits: int) -> ShortlistSizes | None:
        if isinstance(self.shortlist, ShortlistSizes):
            return self.shortlist
        for_bergamot = bits == 8 and "bergamot" in self.targets_of(student)
        wanted = for_bergamot if self.shortlist == "auto" else self.shortlist
        return ShortlistSizes() if wanted else None

    def languages_of(self, role: Role) -> Languages:
        return self.languages if role == "teacher" else self.languages.swapped()

    def beam(self, role: Role) -> int:
        teacher = self.teachers[role]
        if not isinstance(teacher, SearchingTeacher):
            return 1
        return teacher.beam or (4 if role == "teacher" else 1)

    @model_validator(mode="after")
    def _has_the_teachers_it_needs(self) -> Self:
        if not self.teachers:
            needs = [
                f"students.{name}.baseline" for name, own in self.students.items() if own.baseline
            ]
            needs += [f"distill.{key}" for key in self.distill.model_dump(exclude_defaults=True)]
            if needs:
                raise refusal(
                    needs[0], "it needs a teacher. Add teacher: {kind: train}, or remove it"
                )
        if self.gates.max_teacher_bleu_loss is not None and "teacher" not in self.teachers:
            raise refusal("gates.max_teacher_bleu_loss", "there is no teacher. Remove it")
        if "back_translation" in self.teachers and not self.data.mono.target:
            raise refusal("back_translation", "it has nothing to translate. Add data.mono.target")
        if self.distill.back_translations and "back_translation" not in self.teachers:
            raise refusal(
                "distill.back_translations", "there are none. Add back_translation: {kind: train}"
            )
        if self.distill.closest_to_reference and (
            "teacher" not in self.teachers or self.beam("teacher") == 1
        ):
            raise refusal(
                "distill.closest_to_reference",
                "it picks from an n-best list, so it needs a teacher with a beam above 1, "
                "and a command gives none. Raise teacher.beam, or remove this key",
            )
        if self.distill.word_level and self.teacher.kind not in ("train", "halfpint"):
            raise refusal(
                "distill.word_level",
                "it compares distributions over one vocabulary, which a teacher of kind "
                f"{self.teacher.kind} does not share. Use kind train or halfpint, or remove it",
            )
        return self
