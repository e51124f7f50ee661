"""Running all the trials, here or on a cluster, and adding them up."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from halfpint.pipeline import WORKFLOW
from halfpint.pipeline.closing import errors_in
from halfpint.pipeline.estimation.costs import Cost, Findings, call, wall_seconds
from halfpint.pipeline.estimation.trials import trials_of
from halfpint.pipeline.plan import Plan
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import available_cores
from halfpint.utils.logging import info

# What Snakemake itself takes to start, and for each job.
START_SECONDS, JOB_SECONDS = 2, 0.1


class Stage(TypedDict):
    jobs: int
    seconds: float
    memory_mb: int
    disk_bytes: int


class Estimate(TypedDict):
    seconds: float
    stages: dict[str, Stage]
    model_bytes: dict[str, int]


def estimate(plan: Plan, snakemake_options: list[str]) -> Estimate:
    """With options, such as a profile, Snakemake runs the trials."""
    plan.share()
    # A cluster's nodes see the working folder, but not this machine's temporary one.
    place = Path.cwd() if snakemake_options else None
    with TemporaryDirectory(prefix=".halfpint-estimate-", dir=place) as scratch:
        if snakemake_options:
            _submit(Path(scratch), snakemake_options)
        else:
            _run_here(plan, Path(scratch))
        found = [trial.findings(Path(scratch)) for trial in trials_of(plan)]
    return _added_up(found, None if snakemake_options else available_cores())


def _run_here(plan: Plan, scratch: Path) -> None:
    with chdir(scratch):
        for trial in trials_of(plan):
            info(f"trying {trial.rule} ({trial.subject})")
            call(
                "trial",
                trial.rule,
                trial.subject,
                "--threads",
                min(trial.threads, available_cores()),
            )


def _submit(scratch: Path, options: list[str]) -> None:
    places = [f"--snakefile={WORKFLOW / 'rules/estimate.smk'}", f"--directory={scratch}"]
    command = [sys.executable, "-P", "-m", "snakemake", *places, "--scheduler=greedy", *options]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        said = [error for log in scratch.glob("trials/*/*.log") for error in errors_in(log)]
        raise HalfpintError(
            said[0].removeprefix("error: ") if said else "a trial failed: see above."
        )


def _added_up(found: list[Findings], cores: int | None) -> Estimate:
    costs = [
        cost._replace(seconds=cost.seconds + JOB_SECONDS) for own in found for cost in own.costs
    ]
    seconds = wall_seconds(costs, cores)

    def stage(own: list[Cost]) -> Stage:
        return Stage(
            jobs=sum(cost.jobs for cost in own),
            seconds=round(seconds[own[0].rule], 1),
            memory_mb=round(max(cost.memory_mb for cost in own)),
            disk_bytes=round(sum(cost.disk_bytes for cost in own)),
        )

    return Estimate(
        seconds=round(START_SECONDS + sum(seconds.values()), 1),
        stages={
            rule: stage([cost for cost in costs if cost.rule == rule])
            for rule in dict.fromkeys(cost.rule for cost in costs)
        },
        model_bytes={path: size for own in found for path, size in own.model_bytes.items()},
    )
