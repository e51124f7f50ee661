"""Use any program as a teacher: it reads lines on stdin, and writes as many on stdout."""

import os
import select
import selectors
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from halfpint.config.preflight import RELATIVE_PATHS, Preflight
from halfpint.config.teachers import CommandTeacher
from halfpint.teachers.base import Card, Teacher, TeacherKind
from halfpint.teachers.protection import ProtectedTeacher
from halfpint.text.lines import CHUNK_BYTES
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.gpus import claim_gpus
from halfpint.utils.hardware import peak_memory_mb, requested_device
from halfpint.utils.logging import info

QUOTED_STDERR_LINES, LOGGED_STDERR_LINES, STDERR_LINE_CHARACTERS = 20, 2_000, 500
# By default, a program may be silent for this long to start, and for this long on each line.
STARTUP_SECONDS, SECONDS_PER_LINE = 300, 5
# Its output may be so many times as long as its input, and so many bytes more.
MAX_OUTPUT_RATIO, SPARE_OUTPUT_BYTES = 20, 1_000_000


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
        return ProtectedTeacher(Program(self.config, self.role))


class Program(Teacher):
    """This teacher runs the user's shell command once for each call of `n_best`."""

    engine = "command"
    kernel = "unknown"
    threads = 1

    def __init__(self, config: CommandTeacher, role: str) -> None:
        self._config, self._role = config, role
        self._stderr_tail: deque[str] = deque(maxlen=QUOTED_STDERR_LINES)
        self._stderr_line_count = 0

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        # Blank lines are not sent: some programs skip them, and some stop at them.
        sources = list(filter(None, lines))
        translations = iter(self._translate(sources) if sources else ())
        return [[next(translations) if line else ""] for line in lines]

    def peak_memory_mb(self) -> float:
        return peak_memory_mb(children=True)

    def _translate(self, lines: list[str]) -> list[str]:
        self._stderr_tail.clear()
        pipe, run, folder = subprocess.PIPE, self._config.run, self._config.folder
        with subprocess.Popen(
            run, shell=True, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        ) as process:
            try:
                output = self._exchange(process, lines)
            except BaseException:
                _kill_with_children(process.pid)
                raise
        if process.returncode > 0:
            raise self._failure(f"exited with status {process.returncode}")
        if process.returncode < 0:
            raise self._failure(f"died of signal {-process.returncode}")
        try:
            text = output.decode("utf-8-sig")
        except UnicodeDecodeError:
            problem = "wrote bytes that are not UTF-8. Set its output's encoding"
            raise self._failure(problem) from None
        translations = text.removesuffix("\n").split("\n") if text else []
        if len(translations) != len(lines):
            raise self._failure(
                f"was given {len(lines):,} lines, and wrote {len(translations):,}. It must write "
                "one line for each, and anything else to stderr"
            )
        return list(map(normalize, translations))

    def _exchange(self, process: "subprocess.Popen[bytes]", lines: list[str]) -> bytearray:
        """Feed the program, log its stderr as it comes, and return its output once it has ended."""
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        assert stdin and stdout and stderr  # noqa: PT018
        unsent = memoryview("".join(f"{line}\n" for line in lines).encode())
        max_bytes, output = MAX_OUTPUT_RATIO * len(unsent) + SPARE_OUTPUT_BYTES, bytearray()
        timeout = self._config.timeout or STARTUP_SECONDS + SECONDS_PER_LINE * len(lines)
        deadline = time.monotonic() + timeout
        with selectors.DefaultSelector() as selector:
            selector.register(stdin, selectors.EVENT_WRITE)
            for stream in (stdout, stderr):
                selector.register(stream, selectors.EVENT_READ)
            while selector.get_map() and (seconds_left := deadline - time.monotonic()) > 0:
                for key, _ in selector.select(seconds_left):
                    if key.fileobj is stdin:
                        try:
                            unsent = unsent[os.write(key.fd, unsent[: select.PIPE_BUF]) :]
                        except BrokenPipeError:
                            unsent = unsent[:0]
                        if not unsent:
                            selector.unregister(stdin)
                            stdin.close()
                    elif not (chunk := os.read(key.fd, CHUNK_BYTES)):
                        selector.unregister(key.fileobj)
                    elif key.fileobj is stderr:
                        self._log_stderr(chunk)
                    else:
                        output += chunk
                        deadline = time.monotonic() + timeout
                if len(output) > max_bytes:
                    raise self._failure(
                        f"was given {len(lines):,} lines, and was stopped after writing "
                        f"{len(output):,} bytes. It must write one line for each, and then exit"
                    )
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
            return output
        raise self._failure(
            f"wrote nothing for {timeout:g} seconds, and was stopped. If it waits for a login or "
            f"an answer, give that first. If it is just slow, raise {self._role}.timeout"
        )

    def _log_stderr(self, chunk: bytes) -> None:
        """Log a chunk without waiting for its line to end, since a prompt's never does."""
        for line in filter(None, chunk.decode(errors="replace").splitlines()):
            self._stderr_tail.append(line := line[:STDERR_LINE_CHARACTERS])
            self._stderr_line_count += 1
            if self._stderr_line_count <= LOGGED_STDERR_LINES:
                info(f"stderr: {line}")

    def _failure(self, problem: str) -> HalfpintError:
        tail = self._stderr_tail
        stderr = "\n  ".join(["Its stderr ends:", *tail]) if tail else "Its stderr is empty."
        return HalfpintError(f"{self._role}.run: `{self._config.run}` {problem}. {stderr}")


def _kill_with_children(pid: int) -> None:
    """Kill a shell and all that it started. They share our process group, for Ctrl-C's sake."""
    with suppress(psutil.Error):
        shell = psutil.Process(pid)
        for process in [shell, *shell.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
