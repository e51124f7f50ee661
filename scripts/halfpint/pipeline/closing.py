"""The last thing that a run prints."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from halfpint.formats import layout
from halfpint.pipeline.plan import Plan
from halfpint.utils.files import read_json, read_lines
from halfpint.utils.logging import info


def print_summary(plan: Plan, launched_from: Path) -> None:
    """The table, and a command to paste into the shell that started the run."""

    def shown(path: Path) -> str:
        inside = path.is_relative_to(launched_from)
        return shlex.quote(str(path.relative_to(launched_from) if inside else path))

    python = Path(sys.executable)
    script = python.with_name("halfpint")
    if not script.exists():  # A plain clone.
        command = f"PYTHONPATH={shown(Path(__file__).parents[2])} {shown(python)} -m halfpint"
    else:
        command = "halfpint" if shutil.which("halfpint") == str(script) else shown(script)

    sources = read_lines(plan.folder / layout.test_source(plan.config.data.test_names[0]))
    sentence = shlex.quote(next(filter(None, sources)))
    verdict = read_json(plan.folder / layout.VERDICT)
    model = shown(plan.folder / verdict["model"])
    summary = plan.folder / layout.SUMMARY_MARKDOWN
    print(f"\n{summary.read_text(encoding='utf-8')}")
    print(f"{verdict['headline']}.", *verdict["objections"], sep="\n")
    print(f"The report is in {shown(plan.folder / layout.PAGE)}. To translate:\n")
    print(f"  echo {sentence} | {command} translate --model {model}\n", flush=True)


def repeat_errors(logs: Iterable[Path], since: float) -> None:
    """Say again what a job said: Snakemake's account has buried it, or a cluster hid it."""
    for log in logs:
        if log.exists() and log.stat().st_mtime >= since:
            for message in errors_in(log):
                info(f"\n{message}\n")


def errors_in(log: Path) -> list[str]:
    """Each once, though several ranks said it. A message's further lines are indented."""
    text = log.read_text(encoding="utf-8", errors="replace")
    return list(dict.fromkeys(re.findall(r"^error: .*(?:\n  .*)*", text, re.MULTILINE)))
