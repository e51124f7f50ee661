"""Connect halfpint to Snakemake's `workflow` object, at start-up and at the end of a run."""

import os
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import IO, Any

from halfpint.formats import layout
from halfpint.inference import native
from halfpint.pipeline import software
from halfpint.pipeline.display import ProgressDisplay
from halfpint.pipeline.logs import errors_in
from halfpint.pipeline.plan import PLANNED_KEY, Plan
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_lines, remove_partial_files, write_json
from halfpint.utils.gpus import LOCKS_VARIABLE
from halfpint.utils.locks import acquire_lock
from halfpint.utils.logging import info


class Hooks:
    """The Snakefile makes one of these, which plans the run, and calls it from its handlers."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._started = workflow, time.time()
        self._run_lock: IO[bytes] | None = None
        self._jobs: list[Any] = []
        self._old_records: dict[Any, Any] = {}
        try:
            overrides = workflow.config_settings.config
            if not (workflow.remote_exec or PLANNED_KEY in overrides):  # Those inherit the plan.
                Plan.make(workflow.overwrite_configfiles, overrides).to_environment()
        except (HalfpintError, OSError) as error:
            sys.exit(f"error: {error}")
        self.plan = Plan.from_environment()

        # Snakemake has entered `--directory` by now. Left set, it would also cancel `workdir:`.
        workflow.overwrite_workdir = None

        methods = workflow.deployment_settings.deployment_method
        self._uses_conda = any(method.name == "CONDA" for method in methods)
        self.halfpint = software.halfpint_command(conda=self._uses_conda)
        self.environment = software.ENVIRONMENT
        if self._uses_conda:
            self.environment = software.environment_file(self.plan.folder)

    def on_start(self) -> None:
        """Lock the run's folder, clean up after a killed run, and record the jobs."""
        folder, dag = self.plan.folder, self._workflow.dag
        try:
            self._run_lock = acquire_lock(folder / layout.RUN_LOCK, wait=False)
        except BlockingIOError:
            sys.exit(f"error: another run is working in {folder}. Wait for it, or stop it.")
        (folder / layout.RUN_LOCK).touch()  # `status` takes older logs for those of other runs.
        remove_partial_files(folder)
        if not (self._workflow.non_local_exec or self._workflow.remote_exec):
            os.environ[LOCKS_VARIABLE] = str(folder / layout.GPU_LOCKS)
        if self._uses_conda:
            software.copy_package(folder)

        all_jobs = [job for level in dag.toposorted() for job in level if job.log]
        write_json(folder / layout.JOBS, {str(job.log[0]): job.rule.name for job in all_jobs})
        self._jobs = list(filter(dag.needrun, all_jobs))
        read_record = self._workflow.persistence.metadata
        self._old_records = {file: read_record(file) for job in self._jobs for file in job.output}
        for job in filter(self._is_forced, self._jobs):
            # The job would otherwise find its finished checkpoint, and do no work.
            if checkpoint := job.params.get("checkpoint"):
                for path in (Path(checkpoint), *layout.earlier_checkpoints(Path(checkpoint))):
                    path.unlink(missing_ok=True)
        if not native.is_built():
            info(f"This run translates with PyTorch: {native.HOW_TO_BUILD}")
        if display := ProgressDisplay.installed():
            rules = [rule.name for rule in self._workflow.rules]
            jobs = sorted(self._jobs, key=lambda job: rules.index(job.rule.name))
            display.start({dag.jobid(job): job for job in jobs}, self._for_shell(folder))

    def on_success(self) -> None:
        if display := ProgressDisplay.installed():
            display.stop()
        if any(str(layout.VERDICT) in job.output for job in self._jobs):
            self._print_verdict()

    def on_error(self) -> None:
        # Snakemake forgets the settings that a failed job's output was last made with. The next run
        # would then miss the change, and take the old results after that job for current.
        for output, record in self._old_records.items():
            if record and not Path(output).exists():
                self._workflow.persistence._write_record(str(output), record)
        if ProgressDisplay.installed():
            return
        # Repeat the jobs' messages: Snakemake's report has buried them, or a cluster hid them.
        for log in (Path(job.log[0]) for job in self._jobs):
            if log.exists() and log.stat().st_mtime >= self._started:
                for message in errors_in(log):
                    info(f"\n{message}\n")

    def _is_forced(self, job: Any) -> bool:
        """Return whether the user forced the job. `dag.forcefiles` also counts killed jobs."""
        settings = self._workflow.dag_settings
        forced = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        return job.rule in self._workflow.dag.forcerules or not forced.isdisjoint(job.output)

    def _print_verdict(self) -> None:
        """Print the summary, the verdict, and a command that translates with the chosen model."""
        folder, python = self.plan.folder, Path(sys.executable)
        if not (script := python.with_name("halfpint")).exists():  # This is a plain clone.
            package = self._for_shell(Path(__file__).parents[2])
            command = f"PYTHONPATH={package} {self._for_shell(python)} -m halfpint"
        else:
            is_on_path = shutil.which("halfpint") == str(script)
            command = "halfpint" if is_on_path else self._for_shell(script)
        sources = read_lines(folder / layout.test_source(self.plan.config.data.test_names[0]))
        sentence = shlex.quote(next(filter(None, sources)))
        verdict = read_json(folder / layout.VERDICT)
        model = self._for_shell(folder / verdict["model"])

        print(f"\n{(folder / layout.SUMMARY_MARKDOWN).read_text(encoding='utf-8')}")
        print(f"{verdict['headline']}.", *verdict["objections"], sep="\n")
        print(f"The report is in {self._for_shell(folder / layout.PAGE)}. To translate:")
        print(f"  echo {sentence} | {command} translate --model {model}", flush=True)

    def _for_shell(self, path: Path) -> str:
        """Return the path quoted, and if possible relative to where the run was started."""
        base = Path(self._workflow.info_header["cwd"])
        return shlex.quote(str(path.relative_to(base) if path.is_relative_to(base) else path))
