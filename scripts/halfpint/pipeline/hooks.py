"""Where halfpint meets Snakemake's `workflow` object: start-up, forced jobs and the end."""

import sys
import time
from pathlib import Path
from typing import IO, Any

from halfpint.formats import layout
from halfpint.inference import native
from halfpint.pipeline import closing, software
from halfpint.pipeline.plan import Plan
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import remove_partial_files, write_json
from halfpint.utils.locks import acquire_lock
from halfpint.utils.logging import info


class Hooks:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._run_lock: IO[bytes] | None = None
        self._jobs: list[Any] = []
        self._records: dict[Any, Any] = {}
        self._started = time.time()
        try:
            if not workflow.remote_exec:
                Plan.make(workflow.overwrite_configfiles, workflow.config_settings.config).share()
        except (HalfpintError, OSError) as error:
            sys.exit(f"error: {error}")
        self.plan = Plan.shared()

        # `--directory` has been entered by now. Left set, it would also cancel `workdir:`.
        workflow.overwrite_workdir = None

        methods = workflow.deployment_settings.deployment_method
        self._conda = any(method.name == "CONDA" for method in methods)
        self.halfpint = software.command(conda=self._conda)
        self.environment = (
            software.environment_file(self.plan.folder) if self._conda else software.ENVIRONMENT
        )

    def start(self) -> None:
        try:
            self._run_lock = acquire_lock(self.plan.folder / layout.RUN_LOCK, wait=False)
        except BlockingIOError:
            sys.exit(
                f"error: another run is working in {self.plan.folder}. Wait for it, or stop it."
            )
        (self.plan.folder / layout.RUN_LOCK).touch()  # Logs from before this are of other runs.
        remove_partial_files(self.plan.folder)
        if self._conda:
            software.copy_package(self.plan.folder)
        self._jobs = list(self._workflow.dag.needrun_jobs())
        in_order = (job for level in self._workflow.dag.toposorted() for job in level)
        logs = {str(log): job.rule.name for job in in_order for log in job.log}
        write_json(self.plan.folder / layout.JOBS, logs)
        recorded = self._workflow.persistence.metadata
        self._records = {output: recorded(output) for job in self._jobs for output in job.output}
        for job in filter(self._forced, self._jobs):
            # The stage would find its finished checkpoint, and publish that again.
            if checkpoint := job.params.get("checkpoint"):
                for path in (Path(checkpoint), *layout.earlier_checkpoints(Path(checkpoint))):
                    path.unlink(missing_ok=True)
        if not native.is_built():
            info(f"This run translates with PyTorch: {native.HOW_TO_BUILD}")

    def succeed(self) -> None:
        if any(job.rule.name == "write_page" for job in self._jobs):
            closing.print_summary(self.plan, Path(self._workflow.info_header["cwd"]))

    def fail(self) -> None:
        # Snakemake forgets what a failed job's output was last made with. The next run would then
        # miss the changed setting, and take the old results that follow that job for current.
        persistence = self._workflow.persistence
        for output, record in self._records.items():
            if record and not Path(output).exists():
                persistence._write_record(str(output), record)
        closing.repeat_errors((Path(log) for job in self._jobs for log in job.log), self._started)

    def _forced(self, job: Any) -> bool:
        """By the user. The DAG's own `forcefiles` also holds the outputs of killed jobs."""
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        return job.rule in self._workflow.dag.forcerules or not named.isdisjoint(job.output)
