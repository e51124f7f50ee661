"""Define what a stage declares: its jobs, and what each job needs and costs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel

from halfpint.config.preflight import Preflight
from halfpint.config.schema import Config
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.plan import Plan, settings_json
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
    is_costly: ClassVar[bool] = False  # Whether its old results are kept when they are replaced.
    is_temporary: ClassVar[bool] = False  # Whether its output is deleted once it has been used.
    can_be_skipped: ClassVar[bool] = True  # Once earlier jobs have left its inputs as they were.
    fixed_fields: ClassVar[tuple[str, ...]] = ()  # Fields that the rule sets, and no wildcard.
    # The properties that, with its inputs' contents, decide its results. A change reruns it.
    identified_by: ClassVar[tuple[str, ...]] = ()
    # Those of them that a run from before job records did not note. They are taken as unchanged.
    adopted_as_planned: ClassVar[tuple[str, ...]] = ()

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

    @property
    def outputs(self) -> list[Path]:
        return [self.output]

    @property
    @abstractmethod
    def inputs(self) -> list[Path]:
        """Return the other jobs' outputs that this job reads."""

    @property
    def checks(self) -> list[Path]:
        """Return the outputs of jobs that must pass first, but do not affect the result."""
        return []

    @property
    def user_files(self) -> dict[str, str]:
        """Return the planned checksum of each of the user's files that the job reads."""
        return {}

    @property
    def checkpoint(self) -> Path | None:
        """Return the file that a long job resumes from. It is no output, as those get deleted."""
        return None

    @property
    def open_folders(self) -> list[Path]:
        """Return the outputs that are folders to which people may add files of their own."""
        return []

    @property
    def kept_files(self) -> list[Path]:
        """Return what belongs with the outputs when they are replaced, and returns with them."""
        return []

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

    @property
    def wildcards(self) -> dict[str, str]:
        names = (field.name for field in fields(self)[1:] if field.name not in self.fixed_fields)
        return {name: str(getattr(self, name)) for name in names}

    @property
    def name(self) -> str:
        """Return the name of the job's log and of its record."""
        return ".".join([self.rule, *self.wildcards.values()])

    @property
    def log(self) -> Path:
        return layout.log(self.name)

    @property
    def revision(self) -> int:
        return next(s.revision for s in load_stages().values() if type(self) in s.job_types)

    @property
    def identity_params(self) -> dict[str, object]:
        return {name: as_param(getattr(self, name)) for name in self.identified_by}

    @property
    def recorded_settings(self) -> dict[str, Any]:
        return {name: parse_setting(value) for name, value in self.identity_params.items()}

    @property
    def checkpoint_files(self) -> list[Path]:
        latest = self.checkpoint
        return [latest, *layout.earlier_checkpoints(latest)] if latest else []


class Stage(NamedTuple):
    """Each module in `halfpint.stages` declares one of these as `STAGE`."""

    job_types: Sequence[type[Job]]  # In the order in which they run.
    revision: int = 1  # Raise it when a change to the code changes results: runs then redo it.
    preflight: Callable[[Preflight], None] | None = None  # Refuses a bad config before any job.


def as_param(value: object) -> object:
    """Convert a job's property to strings, numbers and lists, as a shell command needs them."""
    match value:
        case None:
            return []
        case list():
            return list(map(as_param, value))
        case Path():
            return str(value)
        case BaseModel():
            return settings_json(value)
    return value


def parse_setting(param: object) -> object:
    """Return a param as a record holds it: JSON is parsed, so that people can read the record."""
    return json.loads(param) if isinstance(param, str) and param[:1] in ("{", "[") else param


def job_types() -> list[type[Job]]:
    return [job_type for stage in load_stages().values() for job_type in stage.job_types]


def planned_jobs(plan: Plan) -> list[Job]:
    """Return all the jobs of a run, each after those that it depends on."""
    jobs = [job for job_type in job_types() for job in job_type.planned(plan)]
    producers = {path: job for job in jobs for path in job.outputs}
    ordered: dict[str, Job] = {}

    # The registry's order is the usual one. With source text alone, the teacher comes earlier.
    def add(job: Job) -> None:
        if job.name not in ordered:
            for path in job.inputs + job.checks:
                add(producers[path])
            ordered[job.name] = job

    for job in jobs:
        add(job)
    return list(ordered.values())


def target_files(plan: Plan) -> dict[str, list[Path]]:
    """Return the files that each target, such as `student` or `all`, stands for."""
    files: dict[str, list[Path]] = {}
    for job_type in job_types():
        for target in job_type.targets:
            files.setdefault(target, []).extend(job_type.planned_outputs(plan))
    return files
