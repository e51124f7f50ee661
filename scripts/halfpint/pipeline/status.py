"""Where each job of a run stands, and why: from Snakemake's own reasoning, and the jobs' logs."""

import ast
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from snakemake.api import SnakemakeApi
from snakemake.settings import enums, types

from halfpint.formats import layout
from halfpint.pipeline import WORKFLOW
from halfpint.pipeline.closing import errors_in
from halfpint.utils.locks import is_locked, lock_file
from halfpint.utils.progress import Progress, progress_file


class Standing(NamedTuple):
    rule: str
    wildcards: dict[str, str]
    state: Literal["done", "running", "failed", "stopped", "stale", "to do"]
    why: str = ""
    position: Progress | None = None


def standings(files: Sequence[Path], overrides: Mapping[str, Any], folder: Path) -> list[Standing]:
    """In the order of the workflow. It changes nothing, so it is safe beside a live run."""
    # Whether the jobs ran in conda is not known here, so that is no reason.
    triggers = set(enums.RerunTrigger.all()) - {enums.RerunTrigger.SOFTWARE_ENV}
    quiet = types.OutputSettings(quiet={enums.Quietness.ALL}, dryrun=True)
    unheard = io.StringIO()
    with redirect_stdout(unheard), redirect_stderr(unheard), SnakemakeApi(quiet) as api:
        workflow = api.workflow(
            types.ResourceSettings(cores=1),
            types.ConfigSettings(config=overrides, configfiles=files),
            snakefile=WORKFLOW / "Snakefile",
        )
        workflow.dag(
            types.DAGSettings(
                force_incomplete=True, rerun_triggers=triggers, max_checksum_file_size=10**12
            )
        ).summary()
        graph = workflow._workflow.dag  # The summary's text leaves out the reasons' details.
        jobs = [job for level in graph.toposorted() for job in sorted(level, key=_name) if job.log]
        return [_standing(job, graph, folder) for job in jobs]


def _name(job: Any) -> tuple[str, list[str]]:
    return job.rule.name, list(job.wildcards)


def _standing(job: Any, graph: Any, folder: Path) -> Standing:
    own = Standing(job.rule.name, dict(job.wildcards), "done")
    if not graph.needrun(job):
        return own
    log, run_lock = folder / job.log[0], folder / layout.RUN_LOCK
    checkpoint = (named := job.params.get("checkpoint")) and folder / named
    position = checkpoint and Progress.read(checkpoint)
    in_last_run = log.exists() and run_lock.exists() and _newer(log, run_lock)
    errors = errors_in(log) if in_last_run else []
    # A job can outlive its Snakemake.
    writing = checkpoint and is_locked(lock_file(checkpoint))
    if writing or (in_last_run and not errors and is_locked(run_lock)):
        fresh = position and _newer(progress_file(checkpoint), run_lock)
        return own._replace(state="running", position=position if fresh else None)

    if errors and not errors[0].startswith("error: stopped at"):
        return own._replace(state="failed", why=errors[0].removeprefix("error: "))
    if graph.reason(job).params_changed or any((folder / path).exists() for path in job.output):
        return own._replace(state="stale", why=_why(job, graph))
    if position and position.done < position.total and checkpoint.exists():
        return own._replace(state="stopped", why=f"near {position}; it resumes from its checkpoint")
    return own._replace(state="to do")


def _newer(path: Path, other: Path) -> bool:
    return not other.exists() or path.stat().st_mtime >= other.stat().st_mtime


def _why(job: Any, graph: Any) -> str:
    reason = graph.reason(job)
    if change := reason.params_changed:
        old, new = (dict(_settings(params)) for params in (change.only_old, change.only_new))
        keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        return f"{', '.join(keys) or 'its settings'} changed"
    if updated := reason.updated_input - reason.updated_input_run:
        return f"{', '.join(sorted(updated))} changed"
    if reason.input_changed or reason.code_changed:
        return "its inputs or its command changed"
    earlier = {other.rule.name for other in graph.job_dependencies(job) if graph.needrun(other)}
    return f"it follows {', '.join(sorted(earlier))}" if earlier else "an output is missing"


def _settings(params: Iterable[str]) -> Iterator[tuple[str, object]]:
    """The keys and values of those params that hold JSON."""
    for param in params:
        with suppress(ValueError, TypeError, SyntaxError):
            yield from _flattened(json.loads(ast.literal_eval(param)), "")


def _flattened(value: object, key: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, own in value.items():
            yield from _flattened(own, f"{key}.{name}" if key not in ("", "checksums") else name)
    elif key:
        yield key, value
