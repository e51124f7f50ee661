"""Decide which jobs must run, from their records and their files' contents, and say why.

Timestamps play no part, so a folder that was copied, restored or damaged gets what it needs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from halfpint.formats import layout
from halfpint.pipeline.job import Job
from halfpint.pipeline.records import Record
from halfpint.utils.checksums import Checksums

MAX_NAMED = 6  # A reason names at most this many keys or files.
NEVER_RUN = "it has no record"


def read_records(jobs: Sequence[Job], folder: Path) -> dict[str, Record]:
    """Return the records of those jobs that have one, by the job's name."""
    records = {job.name: Record.read(folder / layout.record(job.name)) for job in jobs}
    return {name: record for name, record in records.items() if record}


def reasons_to_run(
    jobs: Sequence[Job],
    records: Mapping[str, Record],
    checksums: Checksums,
    is_forced: Callable[[Job], bool] = lambda job: False,
) -> dict[str, str]:
    """Return why each job that is not up to date must run, by its name. `jobs` are in order."""
    producers = {path: job for job in jobs for path in job.outputs}
    reasons: dict[str, str] = {}
    excused = _excused_checks(jobs, records) - {job.name for job in jobs if is_forced(job)}
    for job in jobs:
        if job.name in excused:
            continue
        record, parents = records.get(job.name), [producers[p] for p in job.inputs + job.checks]
        stale_parents = sorted({parent.rule for parent in parents if parent.name in reasons})
        if is_forced(job):
            reason = "it was forced"
        elif record is None:
            reason = NEVER_RUN
        else:
            reason = (
                _changed_settings(job, record)
                or _bad_outputs(job, record, checksums)
                or (f"it follows {_listing(stale_parents)}" if stale_parents else "")
                or _changed_inputs(job, record, [records.get(parent.name) for parent in parents])
            )
        if reason:
            reasons[job.name] = reason
            # A check is excused only for as long as the work that it guards stands.
            reasons |= {parent.name: NEVER_RUN for parent in parents if parent.name in excused}
    return reasons


def _excused_checks(jobs: Sequence[Job], records: Mapping[str, Record]) -> set[str]:
    """Return the checks that never ran because the work that they guard is older than they are."""
    is_adopted = {name for name, record in records.items() if record.adopted}
    guarded = {path for job in jobs if job.name in is_adopted for path in job.checks}
    return {job.name for job in jobs if job.output in guarded and job.name not in records}


def _changed_settings(job: Job, record: Record) -> str:
    old, new = dict(_flatten(record.settings)), dict(_flatten(job.recorded_settings))
    if keys := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
        return f"{_listing(keys)} changed"
    if record.settings != job.recorded_settings or record.rule != job.rule:
        return "its settings changed"
    return "halfpint now does this stage differently" if record.revision != job.revision else ""


def _bad_outputs(job: Job, record: Record, checksums: Checksums) -> str:
    for path in job.outputs:
        state = checksums.of(job.plan.folder / path, record.contents.get(str(path)))
        if str(path) not in record.outputs or (state is None and not job.is_temporary):
            return f"{path} is missing"
        if state and state != record.outputs[str(path)]:
            return f"{path} is damaged, or was changed"
    return ""


def _changed_inputs(job: Job, record: Record, parents: Sequence[Record | None]) -> str:
    """Compare what the job read with its parents' records, which know of deleted shards too."""
    written = {path: state for p in filter(None, parents) for path, state in p.outputs.items()}
    inputs = {path: written[path] for path in map(str, job.inputs)}
    paths = inputs.keys() | record.inputs.keys()
    changed = sorted(path for path in paths if inputs.get(path) != record.inputs.get(path))
    return f"{_listing(changed)} changed" if changed else ""


def _flatten(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Yield the settings by their dotted keys, which are mostly the config's."""
    if not isinstance(value, dict):
        yield key, value
        return
    for name, item in value.items():
        is_wrapper = key in ("", "settings", "identity", "checksums")
        yield from _flatten(item, name if is_wrapper else f"{key}.{name}")


def _listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
