"""Make records for a run from before job records, out of what Snakemake noted of its jobs.

Those notes hold each job's params and its inputs' checksums. So a file is known to be intact if
the jobs that read it saw the bytes that it has now.
"""

import ast
import base64
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from halfpint.pipeline.job import Job, parse_setting
from halfpint.pipeline.logs import logged_seconds, read_log
from halfpint.pipeline.records import Record
from halfpint.pipeline.runner import RESUMED
from halfpint.utils.checksums import Checksums, FileState, file_names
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
            # A job that noted no revision, or another one, is from a stage's first.
            revision=job.revision if str(job.revision) in params else 1,
            settings=_settings(job, params),
            inputs={
                path: state_when_read(path, read[path])
                if path in read
                else state_when_written(path)
                for path in sorted(listed | set(map(str, job.inputs)))
            },
            outputs={path: state_when_written(path) for path in outputs},
            contents={str(path): file_names(folder / path) for path in job.open_folders},
            seconds=logged_seconds(log),
            resumed=bool(RESUMED.search(log)),
            adopted=True,
        )
    return records


def delete_notes(outputs: Container[Path], folder: Path) -> None:
    """Delete Snakemake's notes of these files, since nothing keeps them true from now on."""
    for path, file in _note_files(folder):
        if Path(path) in outputs:
            file.unlink(missing_ok=True)


def _note_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield the path of each output that has a note, and the note's file."""
    for file in filter(Path.is_file, list((folder / METADATA).rglob("*"))):
        # Its name is the path in base64, cut into folders that start with @ if it is long.
        encoded = "".join(file.relative_to(folder / METADATA).parts).replace("@", "")
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(encoded).decode(), file


def _read_notes(folder: Path) -> dict[str, Note]:
    """Return Snakemake's note of each finished output, by its path. A damaged one is left out."""
    notes = {}
    for path, file in _note_files(folder):
        if not (folder / INCOMPLETE / file.relative_to(folder / METADATA)).exists():
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                note = read_json(file)
                checksums = {k: v.rpartition(":")[2] for k, v in note["input_checksums"].items()}
                notes[path] = {key: note[key] for key in ("rule", "input", "params", "endtime")}
                notes[path]["input_checksums"] = checksums
    return notes


def _settings(job: Job, params: list[str]) -> dict[str, Any]:
    """Return the settings that the job ran with.

    Snakemake noted the `repr` of each param, without its name. If today's value is not among
    them, the one that is JSON stands for the old value, so that `status` can say what changed.
    """
    documents = [ast.literal_eval(param) for param in params if re.match(r"['\"][{[]", param)]
    old_value = next(iter(documents), None)
    return {
        name: parse_setting(
            value if repr(value) in params or name in job.adopted_as_planned else old_value
        )
        for name, value in job.identity_params.items()
    }
