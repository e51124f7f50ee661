"""Connect halfpint to Snakemake's `workflow` object, at start-up and at the end of a run."""

import atexit
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

from snakemake.settings.enums import RerunTrigger

from halfpint.formats import layout
from halfpint.inference import native
from halfpint.pipeline import software
from halfpint.pipeline.display import ProgressDisplay
from halfpint.pipeline.job import Job
from halfpint.pipeline.leftovers import describe_leftovers, find_leftovers
from halfpint.pipeline.logs import errors_in
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.rules import BoundJob, Executor
from halfpint.pipeline.run_folder import RunFolder, require_free_space
from halfpint.pipeline.termination import stop_jobs_on_sigterm
from halfpint.utils.errors import HalfpintError, describe_error
from halfpint.utils.files import read_json, read_lines, remove_partial_files, write_json
from halfpint.utils.gpus import LOCKS_VARIABLE
from halfpint.utils.locks import acquire_lock
from halfpint.utils.logging import info, warn


@contextmanager
def _errors_end_the_run() -> Iterator[None]:
    """Exit with one line. Snakemake would print an exception from the Snakefile as a traceback."""
    try:
        yield
    except (HalfpintError, OSError) as error:
        sys.exit(f"error: {describe_error(error)}")


class Hooks:
    """The Snakefile makes one of these, which plans the run, and calls it from its handlers."""

    @_errors_end_the_run()
    def __init__(self, workflow: Any) -> None:
        self._workflow, self._started = workflow, time.time()
        # The executor is not known yet, so `--executor dryrun` is looked for as it was typed.
        is_dry_executor = re.search(r" (-e|--executor)[ =]dryrun\b", " ".join(sys.argv))
        self._is_dry_run = bool(workflow.output_settings.dryrun or is_dry_executor)
        if workflow.remote_exec:
            self.plan = Plan.from_environment()
        else:
            files, overrides = workflow.overwrite_configfiles, workflow.config_settings.config
            self.plan = Plan.make(files, overrides, write_caches=not self._is_dry_run)
        if not (workflow.remote_exec or self._is_dry_run):
            require_free_space(self.plan.folder)

        # Snakemake has entered `--directory` by now. Left set, it would also cancel `workdir:`.
        workflow.overwrite_workdir = None
        self.workdir = _mirror(self.plan.folder) if self._is_dry_run else self.plan.folder

        methods = workflow.deployment_settings.deployment_method
        self._uses_conda = any(method.name == "CONDA" for method in methods)
        self.halfpint = software.halfpint_command(conda=self._uses_conda)
        self.environment = software.ENVIRONMENT
        if self._uses_conda:
            self.environment = software.environment_file(self.workdir)
        self.executor = Executor(workflow, self.halfpint)

        self._run_lock: IO[bytes] | None = None
        self._jobs: dict[str, Job] = {}  # All that Snakemake has asked about, by name.
        self._forced: set[str] = set()  # Those that the user forced.
        self._reasons: dict[str, str] | None = None  # Why each job must run, by its name.
        self._running: list[Job] = []

    def bind(self, job_type: type[Job], **fields: Any) -> BoundJob:
        """Return the object through which a rule reads the properties of its jobs."""
        return BoundJob(self.executor, self.plan, self._must_run, job_type, fields)

    @_errors_end_the_run()
    def on_start(self) -> None:
        """Lock the run's folder, clean up after a killed run, and prepare the jobs."""
        workflow, folder, dag = self._workflow, self.plan.folder, self._workflow.dag
        try:
            self._run_lock = acquire_lock(folder / layout.RUN_LOCK, wait=False)
        except BlockingIOError:
            sys.exit(f"error: another run is working in {folder}. Wait for it, or stop it.")
        (folder / layout.RUN_LOCK).touch()  # `status` takes older logs for those of other runs.
        stop_jobs_on_sigterm([*self.halfpint[-3:], "job"])
        remove_partial_files(folder)
        if not self.executor.is_cluster:
            os.environ[LOCKS_VARIABLE] = str(folder / layout.GPU_LOCKS)
        if self._uses_conda:
            software.copy_package(folder)

        write_json(folder / layout.JOBS, {str(job.log): job.rule for job in self._folder.jobs})
        dag_jobs = [
            job for level in dag.toposorted() for job in level if job.log and dag.needrun(job)
        ]
        self._running = [self._jobs[layout.job_of_log(Path(job.log[0]))] for job in dag_jobs]
        if workflow.touch:
            return
        plan_folder = self.plan.to_environment(folder / layout.PLANS)
        self.executor.write_long_arguments()
        for job in self._running:
            self._folder.prepare(job, plan_folder, is_forced=job.name in self._forced)

        if not native.is_built():
            info(f"This run translates with PyTorch: {native.HOW_TO_BUILD}")
        if display := ProgressDisplay.installed():
            rules = [rule.name for rule in workflow.rules]
            dag_jobs.sort(key=lambda job: rules.index(job.rule.name))
            display.start({dag.jobid(job): job for job in dag_jobs}, self._for_shell(folder))
        if self._folder.has_kept_trainings:
            print(
                f"If this run replaces a finished model, that is kept in "
                f"{self._for_shell(folder / layout.REPLACED)}. To score one on a new test set, "
                "with no training, use `halfpint evaluate`.",
                flush=True,
            )

    @_errors_end_the_run()
    def on_success(self) -> None:
        if self._workflow.touch:
            for job in self._running:
                self._folder.accept(job)
            return
        self._finish()
        # A failed run leaves its plan, as jobs of its own may still wait in a cluster's queue.
        shutil.rmtree(self.plan.folder / layout.PLANS, ignore_errors=True)
        if leftovers := find_leftovers(self._folder.jobs, self.plan.folder):
            warn(describe_leftovers(leftovers))
        if any(layout.VERDICT in job.outputs for job in self._running):
            self._print_verdict()

    @_errors_end_the_run()
    def on_error(self) -> None:
        self._finish()
        if ProgressDisplay.installed():
            return
        # Repeat the jobs' messages: Snakemake's report has buried them, or a cluster hid them.
        for log in (self.plan.folder / job.log for job in self._running):
            if log.exists() and log.stat().st_mtime >= self._started:
                for message in errors_in(log):
                    info(f"\n{message}\n")

    @cached_property
    def _folder(self) -> RunFolder:
        return RunFolder(self.plan)

    def _take_over_planning(self) -> dict[str, str]:
        """Return why each job must run, and make Snakemake go by that alone.

        This needs Snakemake's graph object, and so cannot be done while the Snakefile is read.
        """
        dag = self._workflow.dag
        self._forced = {job.name for job in self._folder.jobs if self._is_forced(job)}
        reasons = self._folder.reasons_to_run(lambda job: job.name in self._forced)
        if not self._is_dry_run:
            self._folder.save_findings()
        # Of Snakemake's own triggers only timestamps remain, and `BoundJob` cancels those.
        self._workflow.dag_settings.rerun_triggers = frozenset([RerunTrigger.MTIME])
        if settings := self._workflow.execution_settings:  # Modes such as --dag have none.
            settings.keep_metadata = False
        dag.ignore_incomplete = True
        dag.forcefiles.update(
            str(job.outputs[0]) for job in self._folder.jobs if job.name in reasons
        )
        return reasons

    @_errors_end_the_run()
    def _must_run(self, job: Job) -> bool:
        """Return whether a job must run. Snakemake asks for each, as it builds its graph."""
        if self._workflow.remote_exec:  # This is a cluster's node, which runs the job it is given.
            return True
        if self._reasons is None:
            self._reasons = self._take_over_planning()
        self._jobs[job.name] = job
        if job.name in self._folder.names:
            return job.name in self._reasons
        # A file was asked for by its path, and the config does not plan it.
        if self._folder.outputs.isdisjoint(job.outputs):
            self._workflow.dag.forcefiles.add(str(job.outputs[0]))
        return True

    def _is_forced(self, job: Job) -> bool:
        dag = self._workflow.dag
        is_rule_forced = any(rule.name == job.rule for rule in dag.forcerules)
        return is_rule_forced or not dag.forcefiles.isdisjoint(map(str, job.outputs))

    def _finish(self) -> None:
        if display := ProgressDisplay.installed():
            display.stop()
        self._folder.tidy()
        if models := self._folder.replaced_models():
            lines = ["The replaced models are kept:"]
            print(*lines, *map(self._for_shell, models), sep="\n  ", flush=True)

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
        languages = self.plan.config.languages
        target = f" --to {shlex.quote(languages.target)}" if languages.both_directions else ""

        print(f"\n{(folder / layout.SUMMARY_MARKDOWN).read_text(encoding='utf-8')}")
        print(f"{verdict['headline']}.", *verdict["objections"], sep="\n")
        print(f"The report is in {self._for_shell(folder / layout.PAGE)}. To translate:")
        print(f"  echo {sentence} | {command} translate --model {model}{target}", flush=True)

    def _for_shell(self, path: Path) -> str:
        """Return the path quoted, and if possible relative to where the run was started."""
        base = Path(self._workflow.info_header["cwd"])
        return shlex.quote(str(path.relative_to(base) if path.is_relative_to(base) else path))


def _mirror(folder: Path) -> Path:
    """Return a temporary folder of links into `folder`, as Snakemake writes where it works."""
    mirror = Path(mkdtemp(prefix="halfpint-dry-run-"))
    atexit.register(shutil.rmtree, mirror, ignore_errors=True)
    for entry in folder.glob("[!.]*"):
        (mirror / entry.name).symlink_to(entry)
    return mirror
