"""Work out the state of each job in a run, from the records, the locks and the jobs' logs."""

from pathlib import Path
from typing import Literal, NamedTuple

from halfpint.formats import layout
from halfpint.pipeline.freshness import NEVER_RUN
from halfpint.pipeline.job import Job
from halfpint.pipeline.logs import errors_in
from halfpint.pipeline.run_folder import RunFolder
from halfpint.utils.locks import is_locked, lock_file
from halfpint.utils.progress import Progress, progress_file


class JobStatus(NamedTuple):
    """The fields are the keys of `halfpint status --json`."""

    rule: str
    wildcards: dict[str, str]
    state: Literal["done", "running", "failed", "stopped", "stale", "to do"]
    why: str = ""
    position: Progress | None = None


def job_statuses(folder: RunFolder) -> list[JobStatus]:
    """Return the jobs in the workflow's order. This writes nothing, so it is safe beside a run."""
    reasons = folder.reasons_to_run()
    return [_job_status(job, reasons.get(job.name), folder.path) for job in folder.jobs]


def _job_status(job: Job, reason: str | None, folder: Path) -> JobStatus:
    status = JobStatus(job.rule, job.wildcards, "done")
    if reason is None:
        return status
    log, run_lock = folder / job.log, folder / layout.RUN_LOCK
    checkpoint = job.checkpoint and folder / job.checkpoint
    progress = Progress.read(checkpoint) if checkpoint else None
    # A stage's command that was started by hand holds only its checkpoint's lock.
    locks = [folder / layout.job_lock(job.name), *filter(None, [checkpoint])]
    if any(is_locked(lock_file(path)) for path in locks):
        is_current = checkpoint and progress and _is_newer(progress_file(checkpoint), run_lock)
        return status._replace(state="running", position=progress if is_current else None)

    started_in_last_run = log.exists() and run_lock.exists() and _is_newer(log, run_lock)
    errors = errors_in(log) if started_in_last_run else []
    if errors and not errors[0].startswith("error: stopped at"):
        return status._replace(state="failed", why=errors[0].removeprefix("error: "))
    has_outputs = any((folder / path).exists() for path in job.outputs)
    is_unfinished = (
        checkpoint and checkpoint.exists() and progress and progress.done < progress.total
    )
    if is_unfinished and not has_outputs:
        why = f"near {progress}; it resumes from its checkpoint"
        return status._replace(state="stopped", why=why)
    if reason == NEVER_RUN and not has_outputs:
        return status._replace(state="to do")
    return status._replace(state="stale", why=reason)


def _is_newer(path: Path, other: Path) -> bool:
    return not other.exists() or path.stat().st_mtime >= other.stat().st_mtime
