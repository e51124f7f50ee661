"""Translate the test sets with every system, and with the teacher.

A system is a student's model variant, computed in one dtype. The command is in `cli.translate`.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import BASELINE, FP32, variants_for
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
        tests = plan.config.data.test_names
        return [cls(plan, *system, test) for system in systems(plan) for test in tests]

    @property
    def output(self) -> Path:
        return layout.translation(self.student, self.stage, self.dtype, self.test)

    @property
    def inputs(self) -> list[Path]:
        return [layout.model(self.student, self.stage), layout.test_source(self.test)]

    @property
    def decoding(self) -> str:
        return decoding_options(self.plan)

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.student}/{self.test}/{self.stage}.{self.dtype}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        return estimate_decoding(sample, self.student, self.dtype, sample.stats.test_lines)


@dataclass(frozen=True)
class TestTeacher(TeacherJob):
    test: str

    rule = "test_teacher"
    targets = ("translate",)
    threads, uses_gpu = DECODING_THREADS, True
    fixed_fields = ("role",)
    identified_by = ("decoding",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        tests = plan.config.data.test_names if "teacher" in plan.config.teachers else []
        return [cls(plan, "teacher", test) for test in tests]

    @property
    def output(self) -> Path:
        return layout.teacher_translation(self.test)

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, layout.test_source(self.test)]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats.test_lines, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile = profile_teacher(sample, self.role)
        seconds = profile.speed.seconds_for(sample.stats.test_lines, self.kind.chunk_lines)
        return Cost(profile.startup_seconds + seconds, profile.memory_mb)


def systems(plan: Plan) -> list[tuple[str, str, Dtype]]:
    """Return the student, variant and dtype of each row of the summary."""
    config = plan.config
    binarized = variants_for(["ptq", "int"], config.quantize.bits)
    rows = [*product([BASELINE, FP32], list[Dtype](["fp32"]))]
    rows += product(binarized, config.evaluate.dtypes)
    return [
        (name, variant.name, dtype)
        for name, student in config.students.items()
        for variant, dtype in rows
        if student.baseline or variant != BASELINE
    ]


def decoding_options(plan: Plan) -> str:
    evaluate = plan.config.evaluate
    return f"--engine {plan.engine} --beam {evaluate.beam} --batch-size {evaluate.batch_size}"


def estimate_decoding(
    sample: SampleRun, student: str, dtype: Dtype, batched_lines: int, single_lines: int = 0
) -> Cost:
    """Predict the cost of translating so many lines in batches, and so many one by one."""
    startup, batch_size = _startup_cost(sample, student), sample.plan.config.evaluate.batch_size
    seconds = sum(
        lines * _seconds_per_line(sample, student, dtype, size)
        for lines, size in ((batched_lines, batch_size), (single_lines, 1))
        if lines
    )
    return startup._replace(seconds=startup.seconds + seconds)


@cache
def _startup_cost(sample: SampleRun, student: str) -> Cost:
    Path(empty_file := f"empty.{student}").touch()
    files = ["--model", layout.model(student, FP32), "--input", empty_file]
    return measure_command("translate", "--engine", sample.plan.engine, *files)


@cache
def _seconds_per_line(sample: SampleRun, student: str, dtype: Dtype, batch_size: int) -> float:
    lines = validation_sources()[: UNBATCHED_SAMPLE_LINES if batch_size == 1 else None]

    def time_decoding(model: ModelFile) -> float:
        engine = build_engine(model, dtype, sample.plan.engine, threads=1)
        translator = LineTranslator(engine, model, batch_size, sample.plan.config.evaluate.beam)
        return seconds_of(lambda: translator.translate(lines))

    model = ModelFile.load(layout.model(student, FP32))
    return seconds_once_trained(model, time_decoding) / len(lines)


STAGE = Stage([TranslateTestSet, TestTeacher], revision=2)
