"""Run one job's command: skip it if its work exists already, log it, and write its record.

This is a process of its own, so that a job of many ranks gets one record, and so that a job that
outlives its Snakemake still gets one. It imports only the standard library.
"""

import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any, Self

from halfpint.formats import layout
from halfpint.pipeline import replaced
from halfpint.pipeline.records import Record
from halfpint.utils.checksums import Checksums, FileState, file_names
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_json
from halfpint.utils.locks import exclusive_write_lock
from halfpint.utils.logging import info
from halfpint.utils.preemption import STOPPED

UNCHANGED = "unchanged: its settings and inputs are as before"
RESTORED = "restored from replaced/: it was made with these settings before"
RESUMED = re.compile("resumed from|from the checkpoint")


@dataclass(frozen=True)
class JobSpec:
    """A spec tells the runner what the plan knows of its job, without the config's schema."""

    name: str
    rule: str
    revision: int
    settings: dict[str, Any]
    user_files: dict[str, str]  # The checksums that were planned with, by path.
    inputs: list[str]
    outputs: list[str]
    open_folders: list[str]
    kept_files: list[str]
    checkpoint_files: list[str]
    is_costly: bool
    is_forced: bool

    def write(self, plan_folder: Path) -> None:
        write_json(plan_folder / "jobs" / f"{self.name}.json", asdict(self))

    @classmethod
    def read(cls, plan_folder: Path, name: str) -> Self:
        return cls(**read_json(plan_folder / "jobs" / f"{name}.json"))


class Tee:
    """This stream writes to a log, and to stdout for as long as anything reads that."""

    def __init__(self, log: IO[str]) -> None:
        self._log = log
        self.has_resumed = False

    def write(self, text: str) -> None:
        self.has_resumed |= bool(RESUMED.search(text))
        with suppress(OSError):  # Snakemake may be gone.
            sys.stdout.write(text)
            sys.stdout.flush()
        self._log.write(text)
        self._log.flush()

    def flush(self) -> None:
        """Do nothing: every write is flushed."""


@contextmanager
def logging_to(log: Path) -> Iterator[Tee]:
    """Send this process's messages to the job's log, as well as to stdout."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as file, redirect_stderr(Tee(file)) as tee:  # type: ignore[type-var]
        yield tee


def run_job(name: str, plan_folder: Path, command: list[str], tee: Tee) -> int:
    """Bring the job's outputs and record up to date in the working folder. Return its status."""
    spec, folder, record_file = JobSpec.read(plan_folder, name), Path(), layout.record(name)
    with exclusive_write_lock(layout.job_lock(spec.name)):
        checksums, old = Checksums(layout.CHECKSUM_CACHE), Record.read(record_file)
        user_files, inputs = _read_files(spec, checksums)
        record = Record(spec.rule, spec.revision, spec.settings, user_files, inputs)
        if old and spec.is_costly:
            _keep_late_results(spec, old, checksums)
        if spec.is_forced:
            _forget_work(spec, record.key)
            replace(spec, is_forced=False).write(plan_folder)  # A job that is requeued resumes.
            old = None
        is_same_work = old is not None and old.key == record.key
        is_complete = old is not None and old.outputs.keys() >= {*spec.outputs}
        if kept := replaced.find(folder, spec.name, record.key):
            if kept.restore(folder, checksums) and kept.record.outputs.keys() >= {*spec.outputs}:
                replace(kept.record, user_files=user_files, inputs=inputs).write(record_file)
                kept.delete()
                info(UNCHANGED if is_same_work else RESTORED)
                return 0
        elif old and is_same_work and is_complete and old.has_intact_outputs(folder, checksums):
            info(UNCHANGED)  # A job that outlived its run did the work while this one waited.
            return 0

        checksums.save()
        started = time.monotonic()
        if status := run_command(command, tee):
            return status
        seconds, resumed = round(time.monotonic() - started, 2), tee.has_resumed
        if _read_files(spec, checksums)[1] != inputs:
            raise HalfpintError("an input changed while this job read it. Run the command again.")
        outputs = _states(spec.outputs, checksums)
        if old and resumed and old.outputs == outputs and old.seconds > seconds:
            seconds, resumed = old.seconds, old.resumed  # It only copied its finished checkpoint.
        contents = {path: file_names(Path(path)) for path in spec.open_folders}
        record = replace(record, outputs=outputs, contents=contents)
        replace(record, seconds=seconds, resumed=resumed).write(record_file)
        if kept:
            kept.delete()
    return 0


def run_command(command: list[str], tee: Tee) -> int:
    """Run a command with its output in `tee`, pass SIGTERM on to it, and return its status."""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the command too.
        for line in process.stdout or ():
            tee.write(line)
    if process.returncode == -signal.SIGTERM:
        raise HalfpintError(STOPPED)
    if process.returncode == -signal.SIGKILL:
        info("The job was killed. Unless somebody did that, it most likely ran out of memory.")
    return 128 - process.returncode if process.returncode < 0 else process.returncode


def _keep_late_results(spec: JobSpec, old: Record, checksums: Checksums) -> None:
    """Keep what a job that outlived its run has finished since this one was prepared."""
    if old.has_intact_outputs(Path(), checksums):
        replaced.keep(Path(), spec.name, old, map(Path, [*old.outputs, *spec.kept_files]))


def _forget_work(spec: JobSpec, key: str) -> None:
    """Remove all by which a forced job would find its work done, but keep a finished model."""
    if kept := replaced.find(Path(), spec.name, key):
        kept.retire()
    for path in [layout.record(spec.name), *map(Path, spec.checkpoint_files)]:
        path.unlink(missing_ok=True)


def _read_files(
    spec: JobSpec, checksums: Checksums
) -> tuple[dict[str, FileState], dict[str, FileState]]:
    """Return the states of the user's files and of the inputs. The former must be as planned."""
    user_files = {}
    for path, planned_checksum in spec.user_files.items():
        if not (state := checksums.of(Path(path))) or state.sha256 != planned_checksum:
            raise HalfpintError(
                f"{path} has changed since this run was planned. Run the same command again, "
                "once nothing is writing to that file."
            )
        user_files[path] = state
    return user_files, _states(spec.inputs, checksums)


def _states(paths: list[str], checksums: Checksums) -> dict[str, FileState]:
    states = {}
    for path in paths:
        if not (state := checksums.of(Path(path))):
            raise HalfpintError(f"{path} has disappeared. Run the same command again.")
        states[path] = state
    return states
