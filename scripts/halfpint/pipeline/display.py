"""Show the progress of `halfpint run`, in place of Snakemake's job blocks and the jobs' output.

Snakemake's log records tell when a job starts and ends. A thread follows the running jobs' logs and
progress files, which also works for jobs on a cluster.
"""

import logging
import re
import sys
import textwrap
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from rich import progress as rich
from snakemake.logging import logger
from snakemake.shell import shell
from snakemake_interface_logger_plugins.common import LogEvent

from halfpint.pipeline.logs import errors_in, job_subject, read_log
from halfpint.utils.logging import info
from halfpint.utils.progress import Progress, format_duration, progress_file

POLL_SECONDS = 0.5
# With no terminal, the wait between a job's progress lines doubles from the first to the second.
FIRST_LINE_SECONDS, MAX_LINE_SECONDS = 45, 900
CRASH_LINES = 20  # How much of the log is shown of a job that failed with no message.

# Lines of a job's log that are shown as they appear, and lines that say nothing of its result.
_NOTICE = re.compile("warning: |resumed from update |not resuming from |waiting for another job")
_NO_RESULT = re.compile(rf"took [\d.]+ s$|halfpint \S+ on |{_NOTICE.pattern}")
# Snakemake's messages that are shown though their level is low, and hidden though it is high.
_SHOWN = re.compile("Nothing to be done|Creating conda|Trying to restart|Terminating|Will exit")
_HIDDEN = re.compile(
    r"Assuming unrestricted shared|Exiting because a job|.*At least one job did not|"
    r"RuleException:\nCalledProcessError",
    re.DOTALL,
)


@dataclass
class _RunningJob:
    step: str  # The rule, and the student or role. Its jobs share one line.
    log: Path
    checkpoint: Path | None
    started: float = field(default_factory=time.monotonic)
    next_line_seconds: float = FIRST_LINE_SECONDS
    bar: rich.TaskID | None = None

    def __post_init__(self) -> None:
        # An earlier attempt's files are ignored until they change.
        files = [self.log, *([progress_file(self.checkpoint)] if self.checkpoint else [])]
        self._old_times = {path: _mtime(path) for path in files}

    def log_lines(self) -> list[str]:
        return read_log(self.log).split("\n")[:-1] if self._is_new(self.log) else []

    def progress(self) -> Progress | None:
        if self.checkpoint and self._is_new(progress_file(self.checkpoint)):
            return Progress.read(self.checkpoint)
        return None

    def _is_new(self, path: Path) -> bool:
        return _mtime(path) != self._old_times[path]


class ProgressDisplay(logging.Filter):
    """This filter takes over the records that Snakemake would print. Its log file keeps them."""

    def __init__(self) -> None:
        super().__init__()
        self._is_executing = False
        self._lock, self._stopped = threading.RLock(), threading.Event()
        self._dag_jobs: dict[int, Any] = {}
        self._running: dict[int, _RunningJob] = {}
        self._job_counts, self._finished_counts = Counter[str](), Counter[str]()
        self._step_started: dict[str, float] = {}
        self._notices: set[str] = set()
        self._bars = rich.Progress(
            rich.SpinnerColumn("line"),
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.TextColumn("{task.fields[status]}", markup=False),
            transient=True,
        )
        self._is_terminal = sys.stdout.isatty() and self._bars.console.is_interactive

    def install(self) -> None:
        logger.addFilter(self._attach)

    @classmethod
    def installed(cls) -> Self | None:
        filters = (entry for handler in logger.handlers for entry in handler.filters)
        return next((entry for entry in filters if isinstance(entry, cls)), None)

    def start(self, jobs: dict[int, Any], folder: str) -> None:
        """Print the plan, and begin to follow `jobs`, which are in order and indexed by id."""
        shell.prefix("set -euo pipefail; exec >/dev/null; ")  # The jobs still write their logs.
        self._dag_jobs = jobs
        self._job_counts.update(map(_step, jobs.values()))
        rules = Counter(job.rule.name for job in jobs.values())
        plan = ", ".join(
            rule + (f" x{count}" if count > 1 else "") for rule, count in rules.items()
        )
        print(textwrap.fill(f"Plan for {folder}: {plan}", 120, subsequent_indent="  "), flush=True)
        if self._is_terminal:
            self._bars.start()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            if self._is_terminal:
                self._bars.stop()

    def filter(self, record: logging.LogRecord) -> bool:
        event, message = getattr(record, "event", None), record.getMessage()
        self._is_executing |= event == LogEvent.WORKFLOW_STARTED
        if _HIDDEN.match(message):
            return False
        if not self._is_executing:  # Modes such as --list-rules print what they always print.
            return True
        with self._lock:
            if event == LogEvent.JOB_INFO:
                self._job_started(vars(record)["jobid"])
            elif event == LogEvent.JOB_FINISHED:
                self._job_finished(vars(record)["job_id"])
            elif event == LogEvent.JOB_ERROR:
                self._job_failed(vars(record)["jobid"], vars(record)["rule_msg"])
            elif record.levelno >= logging.WARNING or _SHOWN.match(message):
                info(message)
        return False

    def _attach(self, record: logging.LogRecord) -> bool:
        """Filter Snakemake's stream handler, which exists only once Snakemake has started."""
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self)
        return True

    def _job_started(self, job_id: int) -> None:
        if dag_job := self._dag_jobs.get(job_id):
            checkpoint = (path := dag_job.params.get("checkpoint")) and Path(path).absolute()
            job = _RunningJob(_step(dag_job), Path(dag_job.log[0]).absolute(), checkpoint)
            if self._is_terminal:
                job.bar = self._bars.add_task(job.step, total=None, status="")
            self._running[job_id] = job
            self._step_started.setdefault(job.step, job.started)

    def _job_ended(self, job_id: int) -> _RunningJob | None:
        if job := self._running.pop(job_id, None):
            self._show_notices(job)
            if job.bar is not None:
                self._bars.remove_task(job.bar)
        return job

    def _job_finished(self, job_id: int) -> None:
        if not (job := self._job_ended(job_id)):
            return
        self._finished_counts[job.step] += 1
        if (count := self._job_counts[job.step]) > self._finished_counts[job.step]:
            return
        messages = [line for line in job.log_lines() if not _NO_RESULT.match(line)]
        result = f"{count} jobs" if count > 1 else "".join(messages[-1:])
        seconds = time.monotonic() - self._step_started[job.step]
        done = sum(self._finished_counts[step] == total for step, total in self._job_counts.items())
        width, steps = max(map(len, self._job_counts)), str(len(self._job_counts))
        line = f"[{done:{len(steps)}}/{steps}] {job.step:{width}}  {format_duration(seconds)}"
        print(f"{line}  {result}".rstrip(), flush=True)

    def _job_failed(self, job_id: int, executor_message: str | None) -> None:
        if job := self._job_ended(job_id):
            # A job that crashed or was killed has no message. A cluster may know the reason.
            crash = [*job.log_lines()[-CRASH_LINES:], *filter(None, [executor_message])]
            for message in (job.log_lines() and errors_in(job.log)) or crash:
                info(message)
            info(f"{job.step} failed. Its log is {job.log}")

    def _follow(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            # A network file system can fail to read a file just as it is replaced.
            with self._lock, suppress(OSError):
                for job in self._running.values():
                    self._show_notices(job)
                    if progress := job.progress():
                        self._show_progress(job, progress)

    def _show_notices(self, job: _RunningJob) -> None:
        for line in filter(_NOTICE.match, job.log_lines()):
            notice = line if line.startswith("warning: ") else f"{job.step}: {line}"
            if notice not in self._notices:
                self._notices.add(notice)
                print(notice, flush=True)

    def _show_progress(self, job: _RunningJob, progress: Progress) -> None:
        status, seconds = f"{progress}, {progress.time_left}", time.monotonic() - job.started
        if job.bar is not None:
            self._bars.update(job.bar, completed=progress.done, total=progress.total, status=status)
        elif seconds >= job.next_line_seconds:
            job.next_line_seconds = seconds + min(2 * seconds, MAX_LINE_SECONDS)
            print(f"{job.step}: {status}", flush=True)


def _step(dag_job: Any) -> str:
    """Return the job's rule, followed by its student or role unless that is the default one."""
    rule, subject = dag_job.rule.name, job_subject(dict(dag_job.wildcards))
    is_implied = subject in ("", "student", "teacher") or rule.endswith(subject)
    return str(rule) if is_implied else f"{rule} ({subject})"


def _mtime(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None
