"""Measure the throughput, latency and memory of every system, and of the teacher.

Each job has the machine to itself. The command is in `cli.time`.
"""

from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.metrics.latency import MAX_TIMED_LINES, ROUNDS
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun
from halfpint.stages.teacher import TeacherJob, profile_teacher
from halfpint.stages.translate import TranslateTestSet, decoding_options, estimate_decoding, systems
from halfpint.teachers.speed import TEACHER_ROUNDS


class TimeSystems(Job):
    """This job times all the students' systems in alternating rounds, so that they compare."""

    rule = "time_system"
    exclusive = True
    identified_by = ("decoding", "latency")

    @property
    def output(self) -> Path:
        return self.outputs[0]

    @property
    def outputs(self) -> list[Path]:
        return [layout.timing(*system) for system in systems(self.plan)]

    @property
    def models(self) -> list[Path]:
        return list(
            dict.fromkeys(layout.model(name, stage) for name, stage, _ in systems(self.plan))
        )

    @property
    def inputs(self) -> list[Path]:
        return [*self.models, *map(layout.test_source, self.config.data.test_names)]

    @property
    def system_options(self) -> list[str | Path]:
        return [
            word
            for (name, stage, dtype), output in zip(systems(self.plan), self.outputs, strict=True)
            for word in ("--system", layout.model(name, stage), dtype, output)
        ]

    @property
    def decoding(self) -> str:
        return decoding_options(self.plan)

    @property
    def latency(self) -> str:
        return f"--latency-sentences {self.config.evaluate.latency_sentences}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        needs = [
            TranslateTestSet(self.plan, *system, test="").resources(stats, allocation)
            for system in systems(self.plan)
        ]
        memory = sum(need.bytes - 2 * BASE_BYTES for need in needs)  # They share one process.
        return Resources(4 * BASE_BYTES + memory, 2 * sum(need.seconds for need in needs))

    def estimate(self, sample: SampleRun) -> Cost:
        lines = min(len(self.config.data.test_names) * sample.stats.test_lines, MAX_TIMED_LINES)
        single_lines = min(lines, self.config.evaluate.latency_sentences)
        costs = [  # One more pass, in a process of its own, measures each system's memory.
            estimate_decoding(sample, system, (ROUNDS + 1) * lines, single_lines)
            for system in systems(self.plan)
        ]
        return Cost(sum(cost.seconds for cost in costs), sum(cost.memory_mb for cost in costs))


class TimeTeacher(TeacherJob):
    rule = "time_teacher"
    exclusive = True
    output = layout.TEACHER_TIMING
    fixed_fields = ("role",)
    identified_by = ("decoding", "latency")

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, "teacher")] if plan.config.scores_teacher else []

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, *map(layout.test_source, self.config.data.test_names)]

    @property
    def latency(self) -> int:
        return self.config.evaluate.latency_sentences

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        lines = (TEACHER_ROUNDS + 1) * self.kind.timed_lines
        return self.decoding_resources(lines, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        startup_seconds, speed, threads, memory_mb = profile_teacher(sample, self.role)
        lines = min(self.kind.timed_lines, sample.stats.test_lines)
        single_lines = min(self.config.evaluate.latency_sentences, lines // 4)
        # The speed was measured on several threads, and this job has one.
        seconds = TEACHER_ROUNDS * threads * speed.seconds_for(lines, lines)
        return Cost(startup_seconds + seconds + single_lines * speed.seconds_per_request, memory_mb)


STAGE = Stage([TimeSystems, TimeTeacher], revision=2)
