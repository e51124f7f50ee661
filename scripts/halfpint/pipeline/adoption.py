"""Make records for a run from before job records, out of what Snakemake noted of its jobs.

Those notes hold each job's params and its inputs' checksums. So a file is known to be intact if
the jobs that read it saw the bytes that it has now.
"""

import ast
import base64
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halfpint.formats import layout
from halfpint.pipeline.job import Job, parse_setting
from halfpint.pipeline.logs import logged_seconds, read_log
from halfpint.pipeline.records import Record
from halfpint.pipeline.runner import RESUMED
from halfpint.utils.checksums import Checksums, FileState
from halfpint.utils.files import read_json

METADATA, INCOMPLETE = Path(".snakemake/metadata"), Path(".snakemake/incomplete")

Note = dict[str, Any]  # Snakemake's metadata of one output.


def adopted_records(jobs: Sequence[Job], folder: Path, checksums: Checksums) -> dict[str, Record]:
    """Return a record for each job that Snakemake's notes show as finished. Nothing is written."""
    notes = _read_notes(folder)
    seen: dict[str, set[str]] = {}  # The checksums that a file had when later jobs read it.
    for note in notes.values():
        for path, checksum in note["input_checksums"].items():
            if path in notes and notes[path]["endtime"] <= note["endtime"]:
                seen.setdefault(path, set()).add(checksum)

    def state_when_read(path: str, checksum: str | None) -> FileState:
        state = checksums.of(folder / path)
        if state is None:
            return FileState(0, checksum or "")
        return state if checksum in (None, state.sha256) else FileState(0, str(checksum))

    def state_when_written(path: str) -> FileState:
        return state_when_read(path, min(seen.get(path, ()), default=None))

    records = {}
    for job in jobs:
        outputs = list(map(str, job.outputs))
        if not all(path in notes and notes[path]["rule"] == job.rule for path in outputs):
            continue
        read = {k: v for path in outputs for k, v in notes[path]["input_checksums"].items()}
        listed = {path for output in outputs for path in notes[output]["input"]}
        params = notes[outputs[0]]["params"]
        if any(notes[path]["params"] != params for path in outputs):
            continue
        log = read_log(folder / job.log)
        records[job.name] = Record(
            rule=job.rule,
            revision=job.revision if str(job.revision) in params else 1,
            settings=_settings(job, params),
            inputs={
                path: state_when_read(path, read[path])
                if path in read
                else state_when_written(path)
                for path in sorted(listed | set(map(str, job.inputs)))
            },
            outputs={path: state_when_written(path) for path in outputs},
            seconds=logged_seconds(log),
            resumed=bool(RESUMED.search(log)),
        )
    return records


def save_adopted(records: dict[str, Record], folder: Path) -> None:
    """Write the records, and delete Snakemake's notes, which nothing keeps true from now on."""
    for name, record in records.items():
        record.write(folder / layout.record(name))
    shutil.rmtree(folder / METADATA, ignore_errors=True)


def _read_notes(folder: Path) -> dict[str, Note]:
    """Return Snakemake's note of each finished output, by its path."""
    notes = {}
    for file in (folder / METADATA).rglob("*"):
        name = file.relative_to(folder / METADATA)
        if (folder / INCOMPLETE / name).exists():
            continue
        try:
            # Its name is the path in base64, cut into folders that start with @ if it is long.
            path = base64.urlsafe_b64decode("".join(name.parts).replace("@", "")).decode()
            note = read_json(file)
            checksums = {k: v.rpartition(":")[2] for k, v in note["input_checksums"].items()}
            notes[path] = {key: note[key] for key in ("rule", "input", "params", "endtime")}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue
        notes[path]["input_checksums"] = checksums
    return notes


def _settings(job: Job, params: list[str]) -> dict[str, Any]:
    """Return the settings that the job ran with. Snakemake noted their values, without names."""
    others = [ast.literal_eval(param) for param in params if param[1:2] in ("{", "[")]
    return {
        name: parse_setting(value if repr(value) in params else next(iter(others), None))
        for name, value in job.identity_params.items()
    }
