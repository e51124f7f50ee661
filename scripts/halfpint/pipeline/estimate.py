"""Run the trials of `halfpint estimate`, here or on a cluster, and add up their costs."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from halfpint.pipeline import WORKFLOW
from halfpint.pipeline.job import Job, planned_jobs
from halfpint.pipeline.logs import errors_in
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.sample_run import Cost, SampleRun, Trial, measure_command
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_json
from halfpint.utils.hardware import available_cores
from halfpint.utils.logging import info

SNAKEMAKE_STARTUP_SECONDS, SNAKEMAKE_SECONDS_PER_JOB = 2, 0.1


class RuleEstimate(TypedDict):
    jobs: int
    seconds: float
    memory_mb: int
    disk_bytes: int


class Estimate(TypedDict):
    seconds: float
    stages: dict[str, RuleEstimate]  # By rule.
    model_bytes: dict[str, int]  # By the file's path in the run's folder.


def planned_trials(plan: Plan) -> dict[Trial, list[Job]]:
    """Return each trial with the jobs that it times. A trial may need the files of earlier ones."""
    trials: dict[Trial, list[Job]] = {}
    for job in planned_jobs(plan):
        trials.setdefault(job.trial, []).append(job)
    return trials


def run_trial(plan: Plan, trial: Trial, threads: int, gpus: int) -> None:
    """Estimate one trial's jobs in the working directory, and save each cost by its output."""
    sample = SampleRun(plan, threads, gpus)
    costs = {str(job.output): job.estimate(sample) for job in planned_trials(plan)[trial]}
    write_json(trial.result_file, costs)


def estimate(plan: Plan, snakemake_options: list[str]) -> Estimate:
    """Predict a whole run. With options, such as a profile, Snakemake runs the trials."""
    trials = planned_trials(plan)
    # A cluster's nodes see the working directory, but not this machine's temporary one.
    parent = Path.cwd() if snakemake_options else None
    with TemporaryDirectory(prefix=".halfpint-estimate-", dir=parent) as scratch:
        plan.to_environment(Path(scratch))
        if snakemake_options:
            _submit_trials(Path(scratch), snakemake_options)
        else:
            _run_trials_locally(Path(scratch), trials)
        costs = {
            output: Cost(*cost)
            for trial in trials
            for output, cost in read_json(scratch / trial.result_file).items()
        }
    return _add_up(planned_jobs(plan), costs, None if snakemake_options else available_cores())


def _run_trials_locally(scratch: Path, trials: dict[Trial, list[Job]]) -> None:
    with chdir(scratch):
        for trial, jobs in trials.items():
            info(f"trying {trial.rule} ({trial.subject})")
            threads = min(max(job.threads for job in jobs), available_cores())
            measure_command("trial", *trial, "--threads", threads)


def _submit_trials(scratch: Path, options: list[str]) -> None:
    paths = [f"--snakefile={WORKFLOW / 'rules/estimate.smk'}", f"--directory={scratch}"]
    command = [sys.executable, "-P", "-m", "snakemake", *paths, "--scheduler=greedy", *options]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        errors = [error for log in scratch.glob("trials/*/*.log") for error in errors_in(log)]
        raise HalfpintError(
            errors[0].removeprefix("error: ") if errors else "a trial failed: see above."
        )


def _add_up(jobs: list[Job], costs: dict[str, Cost], cores: int | None) -> Estimate:
    """Total the costs by rule. Its jobs run side by side: as `cores` allow, or on a cluster all."""
    rules = {}
    for rule, job in {job.rule: job for job in jobs}.items():
        rule_costs = [costs[str(other.output)] for other in jobs if other.rule == rule]
        seconds = [cost.seconds + SNAKEMAKE_SECONDS_PER_JOB for cost in rule_costs]
        at_once = len(seconds) if cores is None else 1 if job.exclusive else cores // job.threads
        rules[rule] = RuleEstimate(
            jobs=len(rule_costs),
            seconds=round(max(sum(seconds) / max(1, at_once), *seconds), 1),
            memory_mb=round(max(cost.memory_mb for cost in rule_costs)),
            disk_bytes=round(sum(cost.disk_bytes for cost in rule_costs)),
        )
    return Estimate(
        seconds=round(SNAKEMAKE_STARTUP_SECONDS + sum(r["seconds"] for r in rules.values()), 1),
        stages=rules,
        model_bytes={path: cost.model_bytes for path, cost in costs.items() if cost.model_bytes},
    )
