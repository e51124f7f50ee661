"""Copy the models that the config names into the run's folder, so that it is self-contained.

The command is in `cli.copy`.
"""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.config.preflight import RELATIVE_PATHS, Preflight, language_mismatch, parent_key
from halfpint.converters.loading import as_model_file
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import GIVEN
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn


class CopyJob(Job):
    trial = DATA_TRIAL
    identified_by = ("checksum",)

    @property
    @abstractmethod
    def key(self) -> str:
        """Return the config key that names the model."""

    @property
    def original(self) -> Path:
        return self.plan.models[self.key].path

    @property
    def options(self) -> str | None:
        return None

    @property
    def target_language(self) -> str:
        return self.config.languages.target

    @property
    def checksum(self) -> str:
        return self.plan.model_checksums[self.key] + self.plan.models[self.key].target_tag

    @property
    def inputs(self) -> list[Path]:
        return []

    @property
    def user_files(self) -> dict[str, str]:
        return self.plan.user_files[self.key]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES + 4 * self.original.stat().st_size)

    def estimate(self, sample: SampleRun) -> Cost:
        options = ["--model", self.original, "--to", self.target_language, "--output", self.output]
        options += filter(None, [self.options])
        return measure_command("copy", *options, output=self.output)


class CopyVocab(CopyJob):
    rule = "copy_vocab"
    targets = ("vocab",)
    key, options = "vocab.from", "--vocabulary"
    output = layout.VOCABULARY

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan)] if plan.config.vocab.from_model else []

    def estimate(self, sample: SampleRun) -> Cost:
        cost = super().estimate(sample)
        sample.measure_sentence_length()
        return cost


@dataclass(frozen=True)
class CopyTeacher(CopyJob):
    role: Role

    rule = "copy_teacher"

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [job for role in plan.config.teachers if (job := cls(plan, role)).key in plan.models]

    @property
    def name(self) -> str:
        return f"copy_{self.role}"

    @property
    def key(self) -> str:
        if self.config.teachers[self.role].kind == "parent":
            return parent_key(self.config.parent_students[0])
        return f"{self.role}.path"

    @property
    def target_language(self) -> str:
        return self.config.languages_of(self.role).target

    @property
    def output(self) -> Path:
        return layout.copied_teacher(self.role)


@dataclass(frozen=True)
class CopyStart(CopyJob):
    """This job copies the model that a student starts from."""

    student: str

    rule = GIVEN.rule

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        config, holders = plan.config, plan.parent_holders
        # A student that is cut from the teacher's file needs no copy, unless the report does.
        return [
            cls(plan, name)
            for name, holder in holders.items()
            if name == holder or not (config.students[name].prune and config.parent_students)
        ]

    @property
    def key(self) -> str:
        return parent_key(self.student)

    @property
    def output(self) -> Path:
        return layout.model(self.student, GIVEN)

    def estimate(self, sample: SampleRun) -> Cost:
        cost = super().estimate(sample)
        sample.measure_sentence_length(ModelFile.load(self.output).vocabulary)
        return cost


def preflight(preflight: Preflight) -> None:
    """Load `vocab.from` and each `init_from`, and check that a student's start fits it."""
    config = preflight.config
    if path := config.vocab.from_model:
        # Only the vocabulary is used, so another model with the same one reruns nothing.
        vocabulary = preflight.load_model(CopyVocab.key, path, config.languages).vocabulary
        preflight.model_checksums[CopyVocab.key] = vocabulary.sha256
        if vocabulary.is_composite and config.back_translation.kind == "train":
            raise HalfpintError(
                f"vocab.from: the vocabulary of {path} is for one direction, so back_translation "
                "cannot be trained with it. Give that another kind, or remove vocab.from."
            )
    for name, student in config.students.items():
        if not student.init_from:
            continue
        key = parent_key(name)
        if student.init_from.is_absolute():  # Only a hub name is not.
            preflight.require_outside_run(key, student.init_from)
            if not student.init_from.exists():
                raise HalfpintError(f"{key}: {student.init_from} does not exist. {RELATIVE_PATHS}")
        try:
            path = as_model_file(student.init_from, preflight.checksums)
        except HalfpintError as error:
            raise HalfpintError(f"{key}: {error}") from None
        model = preflight.load_model(key, path, config.languages)
        if mismatch := language_mismatch(model, config.languages):
            if name in config.parent_students and not config.adapts_parent:
                raise HalfpintError(f"{key}: {student.init_from} {mismatch}. Choose another model.")
            warn(f"{key}: {student.init_from} {mismatch}. Training has to teach it the new pair.")
        if keys := student.model.conflicting_keys(model.architecture):
            raise HalfpintError(
                f"students.{name}.model: {student.init_from} has another {', '.join(keys)}, "
                "and a student keeps the shape of its init_from. Remove model."
            )


STAGE = Stage([CopyVocab, CopyTeacher, CopyStart], preflight=preflight)
