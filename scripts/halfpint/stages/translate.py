"""Translate the test sets with every system, and with the teacher.

A system is a student's model variant, computed in one dtype. The command is in `cli.translate`.
"""

from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import BASELINE, FP32, GIVEN, PARENT8, PARENT_STAGES, variants_for
from halfpint.inference.engine import Dtype
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import build_engine
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import (
    Cost,
    SampleRun,
    measure_command,
    seconds_once_trained,
    validation_sources,
)
from halfpint.stages.teacher import DECODING_THREADS, TeacherJob, profile_teacher
from halfpint.stages.train import StudentJob
from halfpint.utils.timing import seconds_of

UNBATCHED_SAMPLE_LINES = 16

System = tuple[str, str, Dtype]  # A student, the name of one of its variants, and a dtype.


@dataclass(frozen=True)
class TranslateTestSet(StudentJob):
    stage: str  # The variant's name.
    dtype: Dtype
    test: str

    rule = "translate_test_set"
    targets = ("translate",)
    identified_by = ("decoding",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        tests = plan.config.scored_tests
        return [cls(plan, *system, test) for system in systems(plan) for test in tests]

    @property
    def output(self) -> Path:
        return layout.translation(self.student, self.stage, self.dtype, self.test)

    @property
    def inputs(self) -> list[Path]:
        return [layout.model(self.student, self.stage), self.source]

    @property
    def source(self) -> Path:
        return layout.test_source(self.test)

    @property
    def decoding(self) -> str:
        return decoding_options(self.plan, layout.reversed_target(self.test))

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.student}/{self.test}/{self.stage}.{self.dtype}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation, of_parent=self.stage in PARENT_STAGES)

    def estimate(self, sample: SampleRun) -> Cost:
        system = self.student, self.stage, self.dtype
        return estimate_decoding(sample, system, sample.stats.test_lines)


@dataclass(frozen=True)
class TestTeacher(TeacherJob):
    """This job scores the teacher, or on a reversed test set the back-translation model."""

    test: str
    role: Role = field(init=False)

    rule = "test_teacher"
    targets = ("translate",)
    threads, uses_gpu = DECODING_THREADS, True
    fixed_fields = ("role",)
    identified_by = ("decoding",)

    def __post_init__(self) -> None:
        role = "back_translation" if layout.reversed_target(self.test) else "teacher"
        object.__setattr__(self, "role", role)  # The class is frozen.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, test) for test in plan.config.scored_tests if plan.config.scores_teacher]

    @property
    def source(self) -> Path:
        return layout.test_source(self.test)

    @property
    def output(self) -> Path:
        return layout.teacher_translation(self.test)

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, self.source]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats.test_lines, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)
        seconds = profile.speed.seconds_for(sample.stats.test_lines, self.kind.chunk_lines)
        return Cost(profile.startup_seconds + seconds, profile.memory_mb)


def systems(plan: Plan) -> list[System]:
    """Return each system that is scored and timed: the students', and then their parents."""
    config = plan.config
    binarized = variants_for(["ptq", "int"], config.quantize.bits)
    rows = [*product([BASELINE, FP32], list[Dtype](["fp32"]))]
    rows += product(binarized, config.evaluate.dtypes)
    found = [
        (name, variant.name, dtype)
        for name, student in config.students.items()
        for variant, dtype in rows
        if student.baseline or variant != BASELINE
    ]
    for name in dict.fromkeys(plan.parent_holders.values()):
        if plan.parent_of(name).is_binarized:
            found.append((name, GIVEN.name, "int8"))
        else:
            found += [(name, GIVEN.name, "fp32"), (name, PARENT8.name, "int8")]
    return found


def decoding_options(plan: Plan, target: str | None = None) -> str:
    """Return a student's options. A bidirectional one gets `target`, or else the run's."""
    evaluate, languages = plan.config.evaluate, plan.config.languages
    options = f"--engine {plan.engine} --beam {evaluate.beam} --batch-size {evaluate.batch_size}"
    return f"{options} --to {target or languages.target}" if languages.both_directions else options


def estimate_decoding(
    sample: SampleRun, system: System, batched_lines: int, single_lines: int = 0
) -> Cost:
    """Predict the cost of translating so many lines in batches, and so many one by one."""
    student, stage, dtype = system
    path = layout.model(student, GIVEN if stage in PARENT_STAGES else FP32)
    startup, batch_size = _startup_cost(sample, path), sample.plan.config.evaluate.batch_size
    seconds = sum(
        lines * _seconds_per_line(sample, path, dtype, size)
        for lines, size in ((batched_lines, batch_size), (single_lines, 1))
        if lines
    )
    return startup._replace(seconds=startup.seconds + seconds)


@cache
def _startup_cost(sample: SampleRun, path: Path) -> Cost:
    (empty_file := path.with_name("empty")).touch()
    files = ["--model", path, "--input", empty_file]
    return measure_command("translate", *decoding_options(sample.plan).split(), *files)


@cache
def _seconds_per_line(sample: SampleRun, path: Path, dtype: Dtype, batch_size: int) -> float:
    lines = validation_sources()[: UNBATCHED_SAMPLE_LINES if batch_size == 1 else None]

    def time_decoding(model: ModelFile) -> float:
        engine = build_engine(model, dtype, sample.plan.engine, threads=1)
        translator = LineTranslator(engine, model, batch_size, sample.plan.config.evaluate.beam)
        return seconds_of(lambda: translator.translate(lines))

    model = ModelFile.load(path)
    return seconds_once_trained(model, time_decoding) / len(lines)


STAGE = Stage([TranslateTestSet, TestTeacher], revision=2)
