"""Measure the throughput, latency and memory of every system, and of the teacher.

Each job has the machine to itself. The command is in `cli.time`.
"""

from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.metrics.latency import MAX_TIMED_LINES, THROUGHPUT_REPEATS
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun
from halfpint.stages.teacher import TeacherJob, profile_teacher
from halfpint.stages.translate import SystemJob, systems


class TimeSystem(SystemJob):
    rule = "time_system"
    exclusive = True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, *system) for system in systems(plan)]

    @property
    def output(self) -> Path:
        return layout.timing(self.student, self.stage, self.dtype)

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return self.decoding_resources(stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        lines = min(len(self.config.data.test_names) * sample.stats.test_lines, MAX_TIMED_LINES)
        single_lines = min(lines, self.config.evaluate.latency_sentences)
        return self.estimate_decoding(sample, THROUGHPUT_REPEATS * lines, single_lines)


class TimeTeacher(TeacherJob):
    rule = "time_teacher"
    exclusive = True
    output = layout.TEACHER_TIMING

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, "teacher")] if "teacher" in plan.config.teachers else []

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        lines = (THROUGHPUT_REPEATS + 1) * self.kind.timed_lines
        return self.decoding_resources(lines, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        startup_seconds, speed, threads, memory_mb = profile_teacher(sample, self.role)
        lines = min(self.kind.timed_lines, sample.stats.test_lines)
        single_lines = min(self.config.evaluate.latency_sentences, lines // 4)
        # The speed was measured on several threads, and this job has one.
        seconds = THROUGHPUT_REPEATS * threads * speed.seconds_for(lines, lines)
        return Cost(startup_seconds + seconds + single_lines * speed.seconds_per_request, memory_mb)


STAGE = Stage([TimeSystem, TimeTeacher], revision=2)
