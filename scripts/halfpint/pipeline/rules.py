"""Present a stage's jobs to a Snakemake rule, as the functions that its directives take."""

import re
import shlex
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.io import ancient, unpack

from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, as_param
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.records import short_hash
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.utils.files import write_bytes
from halfpint.utils.hardware import available_cores, requested_device
from halfpint.utils.preemption import REQUEUE_VARIABLE

GetResource = Callable[[str], Any]  # Returns a job's resource by name, or None.
MAX_ARGUMENT_CHARACTERS = 20_000  # Linux refuses a longer argument than 128 kB.


class Executor:
    """This tells rules how many threads a job gets, and how its command starts on its hardware."""

    def __init__(self, workflow: Any, halfpint: list[str]) -> None:
        self.workflow, self._halfpint = workflow, halfpint
        # Snakemake believes `--cores 8` even on two cores, so local jobs also claim these slots.
        self.cores = available_cores()
        workflow.register_resource("cpu_slots", self.cores)
        self._long_arguments: dict[Path, str] = {}

    @property
    def is_cluster(self) -> bool:
        """Return whether jobs are submitted. It is known only once the Snakefile has been read."""
        return bool(self.workflow.non_local_exec or self.workflow.remote_exec)

    def cap_threads(self, threads: int) -> int:
        return threads if self.is_cluster else min(threads, self.cores)

    def gpus(self, wildcards: Any, resources: Any) -> int:
        return _gpus(resources.get)

    def device(self, wildcards: Any, resources: Any) -> str:
        """Return the `env` command to put before the job's, if it needs any variables."""
        variables = ["HALFPINT_DEVICE=cuda"] if _gpus(resources.get) else []
        if _declines_gpu(resources.get) and requested_device() == "auto":
            variables = ["HALFPINT_DEVICE=cpu"]
        variables += [f"{REQUEUE_VARIABLE}=1"] if self.workflow.remote_exec else []
        return " ".join(["env", *variables] if variables else [])

    def launcher(self, wildcards: Any, resources: Any, threads: int) -> str:
        """Return `device`, followed by srun and torchrun if the training has several processes."""
        nodes, processes, words = _nodes(resources.get), _processes(resources.get), []
        if nodes * processes > 1:
            words = [*self._halfpint, "launch", f"--processes={processes}"]
        if nodes > 1:
            rendezvous = f"--meeting=.snakemake/meetings/{uuid.uuid4()}"
            tasks = [f"--nodes={nodes}", f"--ntasks={nodes}", f"--cpus-per-task={threads}"]
            words = ["srun", *tasks, "--kill-on-bad-exit", *words, f"--nodes={nodes}", rendezvous]
        return f"{self.device(wildcards, resources)} {shlex.join(words)}".strip()

    def argument(self, value: object) -> object:
        """Return a param, or for a long one `@FILE`, which the stage's command reads it from."""
        if not isinstance(value, str) or len(value) <= MAX_ARGUMENT_CHARACTERS:
            return value
        path = layout.LONG_ARGUMENTS / f"{short_hash(value)}.json"
        self._long_arguments[path] = value
        return f"@{path}"

    def write_long_arguments(self) -> None:
        for path, text in self._long_arguments.items():
            write_bytes(path, text.encode())

    def share_resources(self, rule: str, like: str) -> None:
        """Give a rule what the profile sets for another. Call this before the first rule."""
        overrides = self.workflow.resource_settings.overwrite_resources
        if like in overrides and rule not in overrides:
            overrides[rule] = overrides[like]


class BoundJob:
    """In a rule, `job.NAME` stands for the property NAME of the job that the wildcards select.

    `fields` are those of the job's fields that are not wildcards of the rule.
    """

    def __init__(
        self,
        executor: Executor,
        plan: Plan,
        must_run: Callable[[Job], bool],
        job_type: type[Job],
        fields: dict[str, Any],
    ) -> None:
        self._executor, self._plan, self._job_type, self._fields = executor, plan, job_type, fields
        self._must_run, self._cached_needs = must_run, cache(self._needs)

    def __getattr__(self, name: str) -> Callable[[Any], object]:
        def param(wildcards: Any) -> object:
            return self._executor.argument(as_param(getattr(self._job(wildcards), name)))

        return param

    def reads(self, **files: Any) -> object:
        """Return a rule's inputs, such that the job's record decides whether it runs.

        An up-to-date job's inputs are `ancient`, so that Snakemake ignores their timestamps.
        """

        def inputs(wildcards: Any) -> dict[str, object]:
            paths = {name: _expand(value, wildcards) for name, value in files.items()}
            if self._must_run(self._job(wildcards)):
                return paths
            return {name: ancient(value) for name, value in paths.items()}

        return unpack(inputs)

    def wildcard_pattern(self, name: str) -> str:
        """Return a constraint that matches only the values that the planned jobs have."""
        return "|".join(getattr(job, name) for job in self._job_type.planned(self._plan)) or "none"

    def threads(self, wildcards: Any) -> int:
        return self._executor.cap_threads(self._job(wildcards).threads)

    @property
    def resources(self) -> dict[str, object]:
        # A CPU job asks for no GPU, even if a profile gives every job one by default. Without
        # `nodes`, SLURM could spread a job's GPUs over nodes that its one task cannot reach.
        return ({"nodes": 1} if self._job_type.uses_gpu else {"gpu": 0}) | {
            "cpu_slots": self._cpu_slots,
            "mem_mb": self._resource(Resources.mem_mb),
            "runtime": self._resource(Resources.runtime_minutes),
        }

    def _job(self, wildcards: Any) -> Job:
        return self._job_type(self._plan, **dict(wildcards), **self._fields)

    def _cpu_slots(self, wildcards: Any, threads: int) -> int:
        if self._executor.is_cluster:
            return 0
        return self._executor.cores if self._job_type.exclusive else threads

    def _resource(self, amount: Callable[[Resources, int], int]) -> Callable[..., int]:
        def request(wildcards: Any, threads: int, attempt: int, rulename: str) -> int:
            def get_resource(name: str) -> object:
                resource = self._executor.workflow.get_rule(rulename).resources.get(name)
                context = {"threads": threads, "attempt": attempt, "rulename": rulename}
                return resource and (
                    resource.evaluate(wildcards, input=[], async_run=None, **context).value
                )

            allocation = Allocation(threads, _gpus(get_resource), _processes(get_resource))
            # The corpus's statistics change once it has been cleaned.
            counts = self._plan.folder / layout.CLEANING
            cleaned_at = counts.stat().st_mtime_ns if counts.exists() else 0
            needs = self._cached_needs(tuple(wildcards.items()), allocation, cleaned_at)
            return amount(needs, attempt)

        return request

    def _needs(self, wildcards: Any, allocation: Allocation, cleaned_at: int) -> Resources:
        stats = CorpusStats.guess(self._plan.config.data, self._plan.folder)
        return self._job(wildcards).resources(stats, allocation)


def _expand(files: Any, wildcards: Any) -> object:
    """Return the path or paths that a job's property, or patterns with wildcards, stand for."""
    if callable(files):
        return files(wildcards)
    if isinstance(files, list):
        return [_expand(file, wildcards) for file in files]
    return str(files).format(**dict(wildcards))


def _nodes(get_resource: GetResource) -> int:
    return int(get_resource("nodes") or 1) if get_resource("mpi") else 1


def _gpus(get_resource: GetResource) -> int:
    """Return the GPUs on all nodes. `gpu` is that total; `gres`, as in gpu:a100:2, is per node."""
    kind, *details = str(get_resource("gres")).split(":")
    per_node = int(details[-1]) if details and details[-1].isdigit() else 1
    return int(get_resource("gpu") or 0) or per_node * _nodes(get_resource) * (kind == "gpu")


def _declines_gpu(get_resource: GetResource) -> bool:
    """Return whether the job has `gpu: 0`, and gets no GPU through another resource either."""
    has_raw_request = re.search("gpu|-G", str(get_resource("slurm_extra")))
    return get_resource("gpu") == 0 and not _gpus(get_resource) and not has_raw_request


def _processes(get_resource: GetResource) -> int:
    """Return the processes on each node: by default, one for each GPU."""
    return int(get_resource("processes") or max(1, _gpus(get_resource) // _nodes(get_resource)))
