"""Where halfpint meets Snakemake's `workflow` object: start-up, resources and forced jobs."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from halfpint import layout
from halfpint.engine import native
from halfpint.files import lock, remove_partial_files
from halfpint.machine import available_cores
from halfpint.messages import HalfpintError, say
from halfpint.pipeline import closing
from halfpint.pipeline.plan import Plan


class Hooks:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._run_lock: IO[bytes] | None = None
        self._jobs: list[Any] = []
        self._started = time.time()
        try:
            if not workflow.remote_exec:
                Plan.make(workflow.overwrite_configfiles, workflow.config_settings.config).share()
        except (HalfpintError, OSError) as error:
            sys.exit(f"error: {error}")
        self.plan = Plan.shared()

        # `--directory` has been entered by now. Left set, it would also cancel `workdir:`.
        workflow.overwrite_workdir = None
        # `--cores 8` is taken at its word even on two cores, so jobs also claim these slots.
        self._cores = available_cores()
        workflow.register_resource("cpu_slots", self._cores)

    def threads(self, wanted: int) -> Callable[[Any], int]:
        return lambda wildcards: wanted if self._on_cluster() else min(wanted, self._cores)

    def own_slots(self, wildcards: Any, threads: int) -> int:
        return 0 if self._on_cluster() else threads

    def all_slots(self, wildcards: Any) -> int:
        """For a job that must run alone."""
        return 0 if self._on_cluster() else self._cores

    def device(self, wildcards: Any, resources: Any) -> str:
        """A job that was given a GPU must use it. A param that reads resources reruns nothing."""
        has_gpu = resources.get("gpu") or "gpu" in str(resources.get("gres"))
        return "HALFPINT_DEVICE=cuda" if has_gpu else ""

    def start(self) -> None:
        try:
            self._run_lock = lock(self.plan.folder / ".snakemake/run.lock", wait=False)
        except BlockingIOError:
            sys.exit(
                f"error: another run is working in {self.plan.folder}. Wait for it, or stop it."
            )
        remove_partial_files(self.plan.folder)
        self._jobs = list(self._workflow.dag.needrun_jobs())
        for job in filter(self._forced, self._jobs):
            # The stage would find its finished checkpoint, and publish that again.
            if checkpoint := job.params.get("checkpoint"):
                for path in (Path(checkpoint), *layout.earlier_checkpoints(Path(checkpoint))):
                    path.unlink(missing_ok=True)
        if not native.is_built():
            say(f"This run translates with PyTorch: {native.HOW_TO_BUILD}")

    def succeed(self) -> None:
        if any(job.rule.name == "write_report" for job in self._jobs):
            closing.print_summary(self.plan, Path(self._workflow.info_header["cwd"]))

    def fail(self) -> None:
        closing.repeat_errors((Path(log) for job in self._jobs for log in job.log), self._started)

    def _on_cluster(self) -> bool:
        # The executor is not known until the Snakefile has been read, so this is asked late.
        return bool(self._workflow.non_local_exec or self._workflow.remote_exec)

    def _forced(self, job: Any) -> bool:
        """By the user. The DAG's own `forcefiles` also holds the outputs of killed jobs."""
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        return job.rule in self._workflow.dag.forcerules or not named.isdisjoint(job.output)
