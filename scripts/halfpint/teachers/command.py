"""Any program as teacher: lines on stdin, as many lines on stdout."""

import subprocess
from collections.abc import Sequence

from halfpint.config.teachers import CommandTeacher
from halfpint.teachers import Card
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError

STDERR_LINES = 20


def describe(config: CommandTeacher) -> Card:
    return Card(kind=config.kind, name=config.run, revision=config.revision)


class Program:
    chunk_lines = 10_000  # The program starts anew for each chunk, and may have a model to load.
    timed_lines = 32
    runs_apart = True
    engine = "command"
    kernel = "unknown"

    def __init__(self, config: CommandTeacher, role: str) -> None:
        self._line = config.run
        self._folder = config.folder
        self._role = role

    def n_best(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        # Programs differ on blank lines: some skip them, and some end there.
        asked = list(filter(None, lines))
        answers = iter(self._translate(asked) if asked else ())
        return [[next(answers) if line else ""] for line in lines]

    def _translate(self, lines: list[str]) -> list[str]:
        result = subprocess.run(
            self._line,
            shell=True,
            cwd=self._folder,
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            check=False,
        )

        def failure(problem: str) -> HalfpintError:
            said = result.stderr.decode(errors="replace").splitlines()[-STDERR_LINES:]
            stderr = "\n  ".join(["Its stderr ends:", *said]) if said else "Its stderr is empty."
            return HalfpintError(f"{self._role}.run: `{self._line}` {problem}. {stderr}")

        if status := result.returncode:
            raise failure(
                f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            )
        try:
            text = result.stdout.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise failure("wrote bytes that are not UTF-8. Set its output's encoding") from None
        answers = text.removesuffix("\n").split("\n") if text else []
        if len(answers) != len(lines):
            raise failure(
                f"was given {len(lines):,} lines, and wrote {len(answers):,}. It must write one "
                "line for each, and anything else to stderr"
            )
        return list(map(normalize, answers))
