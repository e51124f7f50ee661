"""Work out the state of each job in a run, from Snakemake's DAG and from the jobs' logs."""

import ast
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from snakemake.api import SnakemakeApi
from snakemake.settings import enums, types

from halfpint.formats import layout
from halfpint.pipeline import WORKFLOW
from halfpint.pipeline.logs import errors_in
from halfpint.pipeline.plan import PLANNED_KEY, Plan
from halfpint.utils.locks import is_locked, lock_file
from halfpint.utils.progress import Progress, progress_file


class JobStatus(NamedTuple):
    """The fields are the keys of `halfpint status --json`."""

    rule: str
    wildcards: dict[str, str]
    state: Literal["done", "running", "failed", "stopped", "stale", "to do"]
    why: str = ""
    position: Progress | None = None


def job_statuses(plan: Plan) -> list[JobStatus]:
    """Return the jobs in the workflow's order. This starts nothing, so it is safe beside a run."""
    plan.to_environment()
    # Whether the jobs ran in conda is not known here, so that makes none stale.
    triggers = set(enums.RerunTrigger.all()) - {enums.RerunTrigger.SOFTWARE_ENV}
    quiet = types.OutputSettings(quiet={enums.Quietness.ALL}, dryrun=True)
    discarded = io.StringIO()
    with redirect_stdout(discarded), redirect_stderr(discarded), SnakemakeApi(quiet) as api:
        workflow = api.workflow(
            types.ResourceSettings(cores=1),
            types.ConfigSettings(config={PLANNED_KEY: True}),
            snakefile=WORKFLOW / "Snakefile",
        )
        workflow.dag(
            types.DAGSettings(
                force_incomplete=True, rerun_triggers=triggers, max_checksum_file_size=10**12
            )
        ).summary()
        dag = workflow._workflow.dag  # The summary's text leaves out the reasons' details.
        jobs = (job for level in dag.toposorted() for job in sorted(level, key=_sort_key))
        return [_job_status(job, dag, plan.folder) for job in jobs if job.log]


def _sort_key(job: Any) -> tuple[str, list[str]]:
    return job.rule.name, list(job.wildcards)


def _job_status(job: Any, dag: Any, folder: Path) -> JobStatus:
    status = JobStatus(job.rule.name, dict(job.wildcards), "done")
    if not dag.needrun(job):
        return status
    log, run_lock = folder / job.log[0], folder / layout.RUN_LOCK
    checkpoint = (relative := job.params.get("checkpoint")) and folder / relative
    progress = checkpoint and Progress.read(checkpoint)
    started_in_last_run = log.exists() and run_lock.exists() and _is_newer(log, run_lock)
    errors = errors_in(log) if started_in_last_run else []
    # A job can outlive its Snakemake, so its checkpoint's lock counts as well as the run's.
    holds_checkpoint = checkpoint and is_locked(lock_file(checkpoint))
    if holds_checkpoint or (started_in_last_run and not errors and is_locked(run_lock)):
        is_current = progress and _is_newer(progress_file(checkpoint), run_lock)
        return status._replace(state="running", position=progress if is_current else None)

    if errors and not errors[0].startswith("error: stopped at"):
        return status._replace(state="failed", why=errors[0].removeprefix("error: "))
    if dag.reason(job).params_changed or any((folder / path).exists() for path in job.output):
        return status._replace(state="stale", why=_why_stale(job, dag))
    if progress and progress.done < progress.total and checkpoint.exists():
        why = f"near {progress}; it resumes from its checkpoint"
        return status._replace(state="stopped", why=why)
    return status._replace(state="to do")


def _is_newer(path: Path, other: Path) -> bool:
    return not other.exists() or path.stat().st_mtime >= other.stat().st_mtime


def _why_stale(job: Any, dag: Any) -> str:
    """Name the config keys or the files that changed, or else the stale jobs that come before."""
    reason = dag.reason(job)
    if change := reason.params_changed:
        old, new = (dict(_config_items(params)) for params in (change.only_old, change.only_new))
        keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        return f"{', '.join(keys) or 'its settings'} changed"
    if updated := reason.updated_input - reason.updated_input_run:
        return f"{', '.join(sorted(updated))} changed"
    if reason.input_changed or reason.code_changed:
        return "its inputs or its command changed"
    earlier = {other.rule.name for other in dag.job_dependencies(job) if dag.needrun(other)}
    return f"it follows {', '.join(sorted(earlier))}" if earlier else "an output is missing"


def _config_items(recorded_params: Iterable[str]) -> Iterator[tuple[str, object]]:
    """Yield the dotted keys and the values in those params that hold JSON."""
    for param in recorded_params:
        with suppress(ValueError, TypeError, SyntaxError):
            yield from _flatten(json.loads(ast.literal_eval(param)), "")


def _flatten(value: object, key: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(item, name if key in ("", "checksums") else f"{key}.{name}")
    elif key:
        yield key, value
