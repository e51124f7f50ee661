"""Use any program as a teacher: it reads lines on stdin, and writes as many on stdout."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from halfpint.config.preflight import RELATIVE_PATHS, Preflight
from halfpint.config.teachers import CommandTeacher
from halfpint.teachers.base import Card, Teacher, TeacherKind
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.gpus import claim_gpus
from halfpint.utils.hardware import peak_memory_mb, requested_device

MAX_STDERR_LINES = 20


class CommandKind(TeacherKind[CommandTeacher]):
    chunk_lines = 10_000  # The program starts anew for each chunk, and may have a model to load.
    timed_lines = 32

    def preflight(self, preflight: Preflight) -> None:
        if (folder := self.config.folder) and not folder.is_dir():
            raise HalfpintError(f"{self.role}.folder: {folder} is not a folder. {RELATIVE_PATHS}")

    def describe(self, folder: Path) -> Card:
        return Card(kind=self.config.kind, name=self.config.run, revision=self.config.revision)

    def load(self, folder: Path, threads: int, *, gpu: bool, engine: str = "auto") -> Teacher:
        if requested_device() == "cuda":  # Only then is the program known to use a GPU.
            claim_gpus(1)
        return Program(self.config, self.role)


class Program(Teacher):
    """This teacher runs the user's shell command once for each call of `n_best`."""

    engine = "command"
    kernel = "unknown"
    threads = 1

    def __init__(self, config: CommandTeacher, role: str) -> None:
        self._config, self._role = config, role

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        # Blank lines are not sent: some programs skip them, and some stop at them.
        sources = list(filter(None, lines))
        translations = iter(self._translate(sources) if sources else ())
        return [[next(translations) if line else ""] for line in lines]

    def peak_memory_mb(self) -> float:
        return peak_memory_mb(children=True)

    def _translate(self, lines: list[str]) -> list[str]:
        result = subprocess.run(
            self._config.run,
            shell=True,
            cwd=self._config.folder,
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            check=False,
        )

        def failure(problem: str) -> HalfpintError:
            tail = result.stderr.decode(errors="replace").splitlines()[-MAX_STDERR_LINES:]
            stderr = "\n  ".join(["Its stderr ends:", *tail]) if tail else "Its stderr is empty."
            return HalfpintError(f"{self._role}.run: `{self._config.run}` {problem}. {stderr}")

        if result.returncode > 0:
            raise failure(f"exited with status {result.returncode}")
        if result.returncode < 0:
            raise failure(f"died of signal {-result.returncode}")
        try:
            text = result.stdout.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise failure("wrote bytes that are not UTF-8. Set its output's encoding") from None
        translations = text.removesuffix("\n").split("\n") if text else []
        if len(translations) != len(lines):
            raise failure(
                f"was given {len(lines):,} lines, and wrote {len(translations):,}. It must write "
                "one line for each, and anything else to stderr"
            )
        return list(map(normalize, translations))
