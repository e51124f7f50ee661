"""Where halfpint meets Snakemake's `workflow` object: start-up, cores, and the closing words."""

import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from halfpint import layout
from halfpint.engine import native
from halfpint.files import lock, read_lines, remove_partial_files
from halfpint.machine import available_cores
from halfpint.messages import HalfpintError, say
from halfpint.pipeline.plan import Plan

CHECKPOINT_STAGES = {"train_student": "fp32", "finetune_student": "qat8"}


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
        for job in self._jobs:
            if job.rule.name in CHECKPOINT_STAGES and self._forced(job):
                # The stage would find its finished checkpoint, and publish that again.
                stage = CHECKPOINT_STAGES[job.rule.name]
                layout.checkpoint(job.wildcards.student, stage).unlink(missing_ok=True)
        if not native.is_built():
            say(f"This run translates with PyTorch: {native.HOW_TO_BUILD}")

    def succeed(self) -> None:
        if not any(job.rule.name == "write_report" for job in self._jobs):
            return
        plan = self.plan
        sentence = next(
            filter(None, read_lines(layout.test_source(plan.config.data.test_names[0])))
        )
        model = self._shown(plan.folder / plan.models("int8")[0])
        print(f"\n{layout.SUMMARY_MARKDOWN.read_text(encoding='utf-8')}")
        summary = self._shown(plan.folder / layout.SUMMARY_MARKDOWN)
        print(f"This summary is in {summary}. To translate:\n")
        print(
            f"  echo {shlex.quote(sentence)} | {self._command()} translate --model {model}\n",
            flush=True,
        )

    def fail(self) -> None:
        """Say again what a job said: Snakemake's account has buried it, or a cluster hid it."""
        for log in (Path(log) for job in self._jobs for log in job.log):
            if log.exists() and log.stat().st_mtime >= self._started:
                for line in log.read_text(encoding="utf-8", errors="replace").splitlines():
                    if line.startswith("error: "):
                        say(f"\n{line}\n")

    def _on_cluster(self) -> bool:
        # The executor is not known until the Snakefile has been read, so this is asked late.
        return bool(self._workflow.non_local_exec or self._workflow.remote_exec)

    def _forced(self, job: Any) -> bool:
        """By the user. The DAG's own `forcefiles` also holds the outputs of killed jobs."""
        settings = self._workflow.dag_settings
        named = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        return job.rule in self._workflow.dag.forcerules or not named.isdisjoint(job.output)

    def _shown(self, path: Path) -> str:
        """For the shell that started the run."""
        launched_from = Path(self._workflow.info_header["cwd"])
        return shlex.quote(
            str(path.relative_to(launched_from) if path.is_relative_to(launched_from) else path)
        )

    def _command(self) -> str:
        script = Path(sys.executable).with_name("halfpint")
        if not script.exists():
            scripts, python = (
                self._shown(Path(__file__).parents[2]),
                self._shown(Path(sys.executable)),
            )
            return f"PYTHONPATH={scripts} {python} -m halfpint"
        return "halfpint" if shutil.which("halfpint") == str(script) else self._shown(script)
