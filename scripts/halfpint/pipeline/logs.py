"""Read what a job wrote to its log."""

import re
from pathlib import Path


def read_log(log: Path) -> str:
    try:
        return log.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:  # Snakemake deletes a job's log when the job starts.
        return ""


def errors_in(log: Path) -> list[str]:
    """Return the log's error messages, with their indented lines. Several ranks may repeat one."""
    return list(dict.fromkeys(re.findall(r"^error: .*(?:\n  .*)*", read_log(log), re.MULTILINE)))


def logged_seconds(log_text: str) -> float:
    """Return how long the job took by its log, or 0 if that does not say."""
    return float([0, *re.findall(r"^took ([\d.]+) s$", log_text, re.MULTILINE)][-1])


def job_subject(wildcards: dict[str, str]) -> str:
    """Return the student, the teacher's role or the pre-training that a job works on, if any."""
    return wildcards.get("student") or wildcards.get("role") or wildcards.get("shape", "")
