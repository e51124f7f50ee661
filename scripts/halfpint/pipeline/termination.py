"""Stop a run's jobs when it gets SIGTERM, as from `docker stop` or systemd."""

import signal
import threading
import time
from contextlib import suppress

import psutil

POLL_SECONDS = 0.2


def stop_jobs_on_sigterm(job_words: list[str]) -> None:
    """Treat SIGTERM as Ctrl-C, and pass it on to the jobs, whose commands contain `job_words`.

    Left alone, Snakemake would wait for a training to end. On Ctrl-C it cancels a cluster's jobs,
    but counts on the terminal to stop local ones.
    """

    def handle_sigterm(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the saving short.
        threading.Thread(target=_terminate_jobs, args=[job_words], daemon=True).start()
        raise KeyboardInterrupt

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handle_sigterm)


def _terminate_jobs(job_words: list[str]) -> None:
    """Send SIGTERM once to each job. This goes on looking, as a job may be about to start."""
    terminated: set[psutil.Process] = set()
    while True:
        for child in set(psutil.Process().children(recursive=True)) - terminated:
            with suppress(psutil.Error):
                if child.cmdline()[1 : len(job_words) + 1] == job_words:
                    child.terminate()
                    terminated.add(child)
        time.sleep(POLL_SECONDS)
