"""Keep a job's results under replaced/ before Snakemake deletes them, and bring them back.

A copy is made of hard links, and is named after its record's key. Models stay there, within a
bound. Other files stay only until their job starts: if its inputs turn out to be the same as
before, it takes them back and does no work.
"""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from halfpint.formats import layout
from halfpint.pipeline.records import Record, short_hash
from halfpint.utils.checksums import Checksums
from halfpint.utils.files import atomic_folder, read_json, write_json

MANIFEST, ADDED_FILES = "record.json", "added-files"


@dataclass(frozen=True)
class KeptResult:
    """A kept result is a copy of one job's files, as they were when the job was to run again."""

    folder: Path
    record: Record
    files: dict[str, str]  # Each file's name in `folder`, by its path in the run's folder.
    is_lasting: bool  # Whether it stays after the job has run with other settings.
    kept_at: float

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            manifest = read_json(folder / MANIFEST)
            record = Record.from_json(manifest)
            files, kept_at = dict(manifest["files"]), float(manifest["kept_at"])
            return cls(folder, record, files, manifest["is_lasting"], kept_at)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    @property
    def models(self) -> list[Path]:
        """Return the kept model files, and folders of them."""
        paths = (
            self.folder / self.files[path] for path in self.record.outputs if path in self.files
        )
        return [path for path in paths if path.suffix == ".safetensors" or path.is_dir()]

    def restore(self, run_folder: Path, checksums: Checksums) -> bool:
        """Put the files back in the run's folder. Return whether all the outputs are there."""
        outputs = self.record.outputs
        intact = [
            path
            for path, name in self.files.items()
            if (state := checksums.of(self.folder / name, self.record.contents.get(path)))
            and state == outputs.get(path, state)
        ]
        if not self.files.keys() & outputs.keys() <= set(intact):
            return False
        for path in intact:
            _link(self.folder / self.files[path], run_folder / path)
        return outputs.keys() <= set(intact)

    def retire(self) -> None:
        """See to it that this is never put back. If it holds a model, it is still kept."""
        if not (self.is_lasting and self.models):
            self.delete()
            return
        retired = self.folder.with_name(_unreusable_name(self.record))
        shutil.rmtree(retired, ignore_errors=True)
        self.folder.rename(retired)

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):  # This stops at the first folder that is not empty.
            os.removedirs(self.folder.parent)


def keep(
    run_folder: Path,
    job: str,
    record: Record,
    files: Iterable[Path],
    *,
    is_lasting: bool = True,
    is_reusable: bool = True,
) -> KeptResult:
    """Copy those of the job's `files` that exist. A job takes back only a reusable copy."""
    paths = [path for path in files if (run_folder / path).exists()]
    has_unique_names = len({path.name for path in paths}) == len(paths)
    names = {str(path): path.name if has_unique_names else str(path) for path in paths}
    name = record.key if is_reusable else _unreusable_name(record)
    result = KeptResult(
        run_folder / layout.REPLACED / job / name, record, names, is_lasting, time.time()
    )
    with atomic_folder(result.folder) as folder:
        for path, name in names.items():
            _link(run_folder / path, folder / name)
        facts = {"files": names, "is_lasting": is_lasting, "kept_at": result.kept_at}
        write_json(folder / MANIFEST, record.to_json() | facts)
    return result


def find(run_folder: Path, job: str, key: str) -> KeptResult | None:
    """Return what the job once made from the settings and inputs that `key` stands for."""
    return KeptResult.read(run_folder / layout.REPLACED / job / key)


def kept_results(run_folder: Path) -> Iterator[tuple[str, KeptResult]]:
    """Yield each kept result with its job's name, newest first."""
    root = run_folder / layout.REPLACED
    results = filter(None, (KeptResult.read(path.parent) for path in root.rglob(MANIFEST)))
    for result in sorted(results, key=lambda result: -result.kept_at):
        if not result.folder.name.startswith("."):  # That one is still being written.
            yield result.folder.parent.relative_to(root).as_posix(), result


def prune(run_folder: Path, versions: int, checksums: Checksums) -> None:
    """Delete the copies that are of no more use, and all but each job's newest `versions`."""
    versions_by_job: dict[str, set[str]] = {}
    for job, result in kept_results(run_folder):
        current = Record.read(run_folder / layout.record(job))
        if current and current.outputs == result.record.outputs:
            # These are the job's present bytes, and so no old version. The copy stays while it is
            # the only one, or if it is a model's under other settings, which may return.
            is_redundant = result.folder.name in (current.key, _unreusable_name(current))
            if is_redundant and current.has_intact_outputs(run_folder, checksums):
                result.delete()
                continue
            if result.is_lasting or result.record.key == current.key:
                continue
        if not result.is_lasting:
            result.delete()
            continue
        seen = versions_by_job.setdefault(job, set())
        seen.add(version := short_hash(result.record.outputs))
        if len(seen) > versions:
            seen.remove(version)
            result.delete()


def set_aside_added_files(run_folder: Path, job: str, path: Path, own: list[str]) -> None:
    """Keep what people have added to an output folder, beside the job's `own` files."""
    for file in filter(Path.is_file, (run_folder / path).rglob("*")):
        if str(name := file.relative_to(run_folder / path)) not in (*own, ".snakemake_timestamp"):
            _link(file, run_folder / layout.REPLACED / job / ADDED_FILES / name)


def return_added_files(run_folder: Path, job: str, path: Path, own: list[str]) -> None:
    """Put back what `set_aside_added_files` kept. A file with a name of the job's stays aside."""
    aside = run_folder / layout.REPLACED / job / ADDED_FILES
    for file in list(filter(Path.is_file, aside.rglob("*"))):
        if str(name := file.relative_to(aside)) not in own:
            _link(file, run_folder / path / name)
            file.unlink()
            with suppress(OSError):  # This stops at the first folder that is not empty.
                os.removedirs(file.parent)


def _unreusable_name(record: Record) -> str:
    return f"{short_hash(record.outputs)}-old"


def _link(source: Path, destination: Path) -> None:
    """Hard-link a file or a folder's files, or copy them where the file system has no links."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.rmtree(destination, ignore_errors=True)
        for child in source.iterdir():
            _link(child, destination / child.name)
        return
    destination.unlink(missing_ok=True)
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)
