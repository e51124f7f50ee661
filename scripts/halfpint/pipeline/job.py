"""Define what a stage declares: its jobs, and what each job needs and costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from halfpint.config.preflight import Preflight
from halfpint.config.schema import Config
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial
from halfpint.stages import load_stages


@dataclass(frozen=True)
class Job(ABC):
    """A job is one execution of a rule.

    A subclass has a field for each of the rule's wildcards, and a property for each input or
    param that depends on the config. The rule reads those through `pipeline.rules.BoundJob`.
    """

    plan: Plan

    targets: ClassVar[tuple[str, ...]] = ()  # The targets, such as `all`, that ask for `output`.
    uses_gpu: ClassVar[bool] = False  # Whether a profile may give it one.
    exclusive: ClassVar[bool] = False  # Whether it must have the machine to itself.

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        """Return the jobs of this type that a whole run has."""
        return [cls(plan)]

    @classmethod
    def planned_outputs(cls, plan: Plan) -> list[Path]:
        return [job.output for job in cls.planned(plan)]

    @property
    @abstractmethod
    def rule(self) -> str:
        """Return the name of the job's rule."""

    @property
    @abstractmethod
    def output(self) -> Path:
        """Return the job's main output, relative to the run's folder."""

    @abstractmethod
    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        """Return a generous bound on the job's memory and time, to request from a cluster."""

    @abstractmethod
    def estimate(self, sample: SampleRun) -> Cost:
        """Time the job on the sample, leave its output there, and scale to the real run."""

    @property
    def trial(self) -> Trial:
        """Return the process in which `estimate` is called. Jobs can share one, to save time."""
        return Trial(self.rule)

    @property
    def threads(self) -> int:
        return 1

    @property
    def config(self) -> Config:
        return self.plan.config


class Stage(NamedTuple):
    """Each module in `halfpint.stages` declares one of these as `STAGE`."""

    job_types: Sequence[type[Job]]  # In the order in which they run.
    revision: int = 1  # Raise it when a change to the code changes results: runs then redo it.
    preflight: Callable[[Preflight], None] | None = None  # Refuses a bad config before any job.


def job_types() -> list[type[Job]]:
    return [job_type for stage in load_stages().values() for job_type in stage.job_types]


def planned_jobs(plan: Plan) -> list[Job]:
    """Return all the jobs of a run, each after those that it depends on."""
    return [job for job_type in job_types() for job in job_type.planned(plan)]


def target_files(plan: Plan) -> dict[str, list[Path]]:
    """Return the files that each target, such as `student` or `all`, stands for."""
    files: dict[str, list[Path]] = {}
    for job_type in job_types():
        for target in job_type.targets:
            files.setdefault(target, []).extend(job_type.planned_outputs(plan))
    return files
