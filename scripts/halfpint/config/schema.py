"""Define the whole config. Attribute docstrings become the JSON schema and the reference page."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from halfpint.config.data import Data, Languages, RunLanguages, Vocab
from halfpint.config.distillation import Distill
from halfpint.config.section import SWITCH_WORDS, Name, OneOrMore, Section, key_error
from halfpint.config.shortlist import ShortlistChoice, ShortlistSizes
from halfpint.config.teachers import BeamSearchTeacher, NoTeacher, ParentTeacher, Teacher
from halfpint.config.training import ExportTargets, Finetuning, Student, Training
from halfpint.formats import layout
from halfpint.formats.layout import ExportTarget, Role
from halfpint.formats.variants import Bits
from halfpint.inference.engine import MAX_BEAM, Dtype

# `--config` gives numbers as strings.
_Bits = Annotated[Bits, BeforeValidator(lambda bits: int(bits) if bits in ("8", "4") else bits)]


class Quantize(Section):
    """This section lists the bit widths that each student is quantized to."""

    example = "{bits: [8, 4]}"

    bits: Annotated[list[_Bits], OneOrMore] = Field(default=[8], min_length=1)
    """Bits per weight. Each gets a quantization-aware fine-tune and an int8 or int4 file."""

    @field_validator("bits")
    @classmethod
    def _deduplicate(cls, bits: list[Bits]) -> list[Bits]:
        return sorted(set(bits), reverse=True)


class Evaluate(Section):
    """These keys set how the test sets are translated, and how speed is measured."""

    example = "{dtypes: [int8]}"

    dtypes: Annotated[list[Dtype], OneOrMore] = Field(default=["bf16", "int8"], min_length=1)
    """The compute precisions to evaluate quantized models in. An fp32 model runs in fp32."""
    engine: Literal["auto", "native", "torch"] = "auto"
    """The inference engine. auto is the native C++ engine if it is built, or else PyTorch."""
    beam: int = Field(default=1, ge=1, le=MAX_BEAM)
    """The beam size. 1 is greedy search."""
    batch_size: int = Field(default=32, ge=1)
    """The batch size, in sentences, for translating and for measuring throughput."""
    latency_sentences: int = Field(default=200, ge=1)
    """The number of test sentences that are translated one at a time to measure latency."""

    @field_validator("dtypes")
    @classmethod
    def _deduplicate(cls, dtypes: list[Dtype]) -> list[Dtype]:
        return list(dict.fromkeys(dtypes))


class Gates(Section):
    """Gates are limits on each student's selected model. A miss fails the run after its report."""

    example = "{max_bleu_loss: 0.5, max_bytes: 2000000}"

    max_bleu_loss: float | None = None
    """The largest BLEU drop from quantization, against the fp32 student, on each test set."""
    max_teacher_bleu_loss: float | None = None
    """The largest BLEU drop against the teacher, on each test set."""
    max_bytes: int | None = Field(default=None, gt=0)
    """The largest model file size in bytes, including any shortlist."""
    max_latency_ms: float | None = Field(default=None, gt=0)
    """The largest median latency in milliseconds, for one sentence on one thread."""


class Config(Section):
    """A config describes one halfpint run. Only `languages` and `data` are required."""

    switch_keys = ("shortlist",)
    key_hints = {
        key: f"It belongs to a student: students.NAME.{key}."
        for key in ("pretrain", "train", "model", "augment", "init_from", "prune", "baseline")
    }

    name: Name = "default"
    """The run's name. Results go to results/NAME/ in the working folder."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    """The random seed for the whole run."""
    languages: RunLanguages
    """The source and target language."""
    data: Data
    """The training, validation and test data, and the filters that clean it."""
    vocab: Vocab = Vocab()
    """The subword vocabulary (SentencePiece tokenizer)."""
    teacher: Teacher = NoTeacher()
    """The teacher for distillation. It translates the parallel source and data.mono.source."""
    back_translation: Teacher = NoTeacher()
    """The back-translation model. It translates data.mono.target into the source language."""
    distill: Distill = Distill()
    """How the teachers' translations are selected, filtered and mixed for the students."""
    students: dict[Name, Student] = Field(default={"student": Student()}, min_length=1)
    """The student models, by name. They share the corpus and the teachers."""
    finetune: Finetuning = Training()
    """The quantization-aware fine-tune (QAT) of every student."""
    quantize: Quantize = Quantize()
    """The bit widths to quantize to: 8, 4, or both."""
    evaluate: Evaluate = Evaluate()
    """How BLEU, chrF, throughput and latency are measured for the report."""
    shortlist: ShortlistChoice = "auto"
    """Whether quantized models get a lexical shortlist. auto: only those for Bergamot."""
    export: ExportTargets = []
    """The other inference engines that each student is exported to."""
    gates: Gates = Gates()
    """Limits on quality, size and latency that fail the run."""
    keep_replaced: int = Field(default=3, ge=1)
    """How many earlier versions of each model are kept in replaced/ after config changes."""

    @property
    def teachers(self) -> dict[Role, Teacher]:
        """Return the configured teachers by role, without those of kind none."""
        by_role: dict[Role, Teacher] = {
            "teacher": self.teacher,
            "back_translation": self.back_translation,
        }
        if self.teacher_goes_both_ways:
            by_role["back_translation"] = self.teacher.reversed()
        return {role: teacher for role, teacher in by_role.items() if teacher.kind != "none"}

    @property
    def teacher_goes_both_ways(self) -> bool:
        """Return whether the teacher is the back-translation model too."""
        kinds = self.teacher.kind, self.back_translation.kind
        return self.languages.both_directions and kinds[0] != "none" == kinds[1]

    @property
    def scored_tests(self) -> list[str]:
        """Return the test sets' names, and in a bidirectional run then those of their reverses."""
        tests, source = self.data.test_names, self.languages.source
        reverses = [layout.reversed_test(test, source) for test in tests]
        return tests + reverses if self.languages.both_directions else tests

    @property
    def distilled_roles(self) -> list[Role]:
        """Return the teachers whose translations make up any part of the students' data."""
        shares = self.distill.shares
        remainder = 1 - sum(shares.values())
        if self.languages.both_directions:  # One direction's teacher back-translates for the other.
            return list(self.teachers) if shares.get("references") != 1 else []
        return [role for role in self.teachers if shares.get(role, remainder) > 0]

    @property
    def parent_students(self) -> list[str]:
        """Return the students whose `init_from` is the teacher, if that is of kind parent."""
        pruned = [name for name, student in self.students.items() if student.prune]
        with_start = [name for name, student in self.students.items() if student.init_from]
        return pruned or with_start if self.teacher.kind == "parent" else []

    @property
    def adapts_parent(self) -> bool:
        """Return whether the parent is trained on the parallel corpus before anything else."""
        teacher = self.teacher
        return isinstance(teacher, ParentTeacher) and bool(teacher.train and self.data.train)

    @property
    def scores_teacher(self) -> bool:
        """Return whether the report has a row for the teacher. A parent has rows as such."""
        return self.teacher.kind not in ("none", "parent") or self.adapts_parent

    @property
    def exports(self) -> list[tuple[str, ExportTarget]]:
        return [(name, target) for name in self.students for target in self.targets_of(name)]

    def shortlisted(self, bits: int) -> list[str]:
        """Return the students whose model of this bit width gets a shortlist."""
        students = self.students if bits in self.quantize.bits else []
        return [name for name in students if self.shortlist_of(name, bits)]

    def targets_of(self, student: str) -> list[ExportTarget]:
        """Return the engines that a student is exported to."""
        override = self.students[student].export
        return sorted(set(self.export if override is None else override))

    def shortlist_of(self, student: str, bits: int) -> ShortlistSizes | None:
        """Return the shortlist sizes for a student's model, or None if it gets no shortlist."""
        if isinstance(self.shortlist, ShortlistSizes):
            return self.shortlist
        for_bergamot = bits == 8 and "bergamot" in self.targets_of(student)
        is_enabled = for_bergamot if self.shortlist == "auto" else self.shortlist
        return ShortlistSizes() if is_enabled else None

    def languages_of(self, role: Role) -> Languages:
        return self.languages.pair if role == "teacher" else self.languages.swapped()

    def beam(self, role: Role) -> int:
        """Return a teacher's beam size. A command teacher gives one hypothesis."""
        teacher = self.teachers[role]
        if not isinstance(teacher, BeamSearchTeacher):
            return 1
        return teacher.beam or (4 if role == "teacher" or self.languages.both_directions else 1)

    @model_validator(mode="before")
    @classmethod
    def _default_to_parent_teacher(cls, config: Any) -> Any:
        """Let the parent teach a pruned student, and one that has no references to learn from."""
        match config:
            case {"students": Mapping() as by_name, "data": Mapping() as data}:
                students = [student for student in by_name.values() if isinstance(student, Mapping)]
                switches = (SWITCH_WORDS.get(str(s.get("prune")).lower(), True) for s in students)
                has_start = any(student.get("init_from") for student in students)
                is_needed = has_start and (any(switches) or not data.get("train"))
                if is_needed and isinstance(teacher := config.get("teacher") or {}, Mapping):
                    return {**config, "teacher": {"kind": "parent", **teacher}}
        return config

    @model_validator(mode="after")
    def _check_both_directions(self) -> Self:
        if not self.languages.both_directions:
            return self
        untagged = {f"students.{name}.init_from": s.init_from for name, s in self.students.items()}
        untagged["vocab.from"] = self.vocab.from_model
        if key := next(filter(untagged.get, untagged), None):
            reason = "both_directions needs a vocabulary of its own, with a tag for each language"
            raise key_error(key, f"{reason}. Remove this key, or make a run for each direction")
        if not self.data.train:
            raise key_error("languages.both_directions", "it needs a parallel corpus: data.train")
        if self.teacher_goes_both_ways and (key := self.teacher.one_way_key):
            raise key_error(
                f"teacher.{key}",
                "it is for one direction, and both_directions needs the other too. Add a "
                "back_translation for that",
            )
        if (
            "teacher" in self.teachers
            and self.distill.word_level
            and not (self.teacher_goes_both_ways and self.teacher.kind == "train")
        ):
            raise key_error(
                "distill.word_level",
                "with both_directions it needs a teacher of kind train, and no back_translation",
            )
        return self

    @model_validator(mode="after")
    def _check_parent_teacher(self) -> Self:
        if self.back_translation.kind == "parent":
            raise key_error("back_translation.kind", "a parent goes the other way. Choose another")
        starts = (self.students[name].init_from for name in self.parent_students)
        parents = {start.resolve() for start in starts if start}
        if self.teacher.kind == "parent" and not parents:
            raise key_error("teacher.kind", "no student has a parent. Give one an init_from")
        if len(parents) > 1:
            raise key_error(
                "teacher",
                f"students {' and '.join(self.parent_students)} have different parents, and a run "
                "has one teacher. Name it here, or give each parent a run of its own",
            )
        if self.distill.word_level and any(student.prune for student in self.students.values()):
            raise key_error(
                "distill.word_level",
                "it compares distributions over one vocabulary, and a pruned student has its own. "
                "Remove it",
            )
        return self

    @model_validator(mode="after")
    def _check_required_references(self) -> Self:
        if self.data.train:
            return self
        if self.teacher.kind == "none":
            raise key_error(
                "data.train",
                "is required. Add it, or a model to translate data.mono.source: a student's "
                "init_from, or a teacher",
            )
        distill = self.distill
        keys = {f"students.{name}.baseline": s.baseline for name, s in self.students.items()}
        keys |= {
            f"distill.{k}": getattr(distill, k) for k in ("references", "closest_to_reference")
        }
        for role, teacher in self.teachers.items():
            keys[f"{role}.kind"] = teacher.kind == "train"
            keys[f"{role}.train"] = isinstance(getattr(teacher, "train", None), Training)
        if key := next(filter(keys.get, keys), None):
            raise key_error(key, "this needs a parallel corpus. Add data.train, or change this key")
        if self.teacher.kind == "huggingface" and self.teacher.pretrain and not self.data.valid:
            reason = "it is validated on translated pairs, which this teacher cannot yet write"
            raise key_error("teacher.pretrain", f"{reason}. Add data.train or data.valid")
        if "teacher" not in self.distilled_roles:
            raise key_error("distill.back_translations", "without data.train, it must be below 1")
        return self

    @model_validator(mode="after")
    def _check_required_teachers(self) -> Self:
        students, distill = self.students.items(), self.distill
        keys = [f"students.{name}.baseline" for name, student in students if student.baseline]
        keys += [f"distill.{key}" for key in distill.model_dump(exclude_defaults=True)]
        if keys and not self.teachers:
            raise key_error(keys[0], "it needs a teacher. Add teacher: {kind: train}, or remove it")
        has_ancestor = "teacher" in self.teachers or all(s.init_from for _, s in students)
        if self.gates.max_teacher_bleu_loss is not None and not has_ancestor:
            raise key_error("gates.max_teacher_bleu_loss", "there is no teacher. Remove it")
        has_target_text = self.data.mono.target or self.languages.both_directions
        if "back_translation" in self.teachers and not has_target_text:
            raise key_error("back_translation", "it has nothing to translate. Add data.mono.target")
        if distill.back_translations and "back_translation" not in self.teachers:
            raise key_error(
                "distill.back_translations", "there are none. Add back_translation: {kind: train}"
            )
        has_n_best = "teacher" in self.teachers and self.beam("teacher") > 1
        if distill.closest_to_reference and not has_n_best:
            raise key_error(
                "distill.closest_to_reference",
                "it picks from an n-best list, so it needs a teacher with a beam above 1, "
                "and a command gives none. Raise teacher.beam, or remove this key",
            )
        if distill.word_level and self.teacher.kind not in ("train", "halfpint"):
            raise key_error(
                "distill.word_level",
                "it compares distributions over one vocabulary, which a teacher of kind "
                f"{self.teacher.kind} does not share. Use kind train or halfpint, or remove it",
            )
        return self
