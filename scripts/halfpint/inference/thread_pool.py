"""Run one call's batches on several threads, and stop them if the caller or Python itself ends."""

import atexit
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager

from halfpint.inference.engine import Result, map_length_batches

MAX_EXIT_SECONDS = 5


class _WorkerState(threading.local):
    cancelled: threading.Event | None = None  # None on a thread that is not a pool's worker.


_worker = _WorkerState()
_is_exiting = threading.Event()
_daemon_calls: set[threading.Event] = set()  # Each is set when its call ends.


def map_on_threads(
    items: Sequence[Sized],
    batch_size: int,
    process: Callable[[list[int]], list[Result]],
    threads: int,
) -> list[Result]:
    """Run `map_length_batches` on several threads. A call from a worker starts no further ones."""
    if len(items) == 1:
        return process([0])
    if threads == 1 or not items or is_worker():
        return map_length_batches(items, batch_size, process)

    def map_batches(_: object, batches: Iterable[list[int]]) -> list[list[Result]]:
        return _map_in_parallel(process, list(batches), threads)

    # Batching never changes a result, so a short input gets smaller batches, to use every thread.
    batch_size = min(batch_size, math.ceil(len(items) / threads))
    return map_length_batches(items, batch_size, process, map_batches)


def _map_in_parallel(
    process: Callable[[list[int]], list[Result]], batches: list[list[int]], threads: int
) -> list[list[Result]]:
    """Process the batches on workers. `concurrent.futures` refuses once the main thread ends."""
    results: list[list[Result]] = [[] for _ in batches]
    errors: list[BaseException] = []
    waiting, cancelled = iter(range(len(batches))), threading.Event()

    def work(finished: threading.Event) -> None:
        _worker.cancelled = cancelled
        try:
            for index in waiting:
                poll()
                results[index] = process(batches[index])
        except BaseException as error:
            errors.append(error)
            cancelled.set()
        finished.set()

    events = [threading.Event() for _ in range(min(threads, len(batches)))]
    workers = [threading.Thread(target=work, args=[event]) for event in events]
    try:
        for worker in workers:
            worker.start()
        for event in events:  # After Ctrl-C in `join`, a second `join` would not wait.
            event.wait()
    finally:
        cancelled.set()
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
    if errors:
        raise errors[0]
    return results


def is_worker() -> bool:
    return _worker.cancelled is not None


def poll() -> None:
    """Raise if the caller has gone. The C++ calls this, which also lets Python handle Ctrl-C."""
    if _is_exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit  # This ends a thread quietly.
    if _worker.cancelled and _worker.cancelled.is_set():
        raise InterruptedError  # Ends this worker's batch, whose result nobody will read.


@contextmanager
def stopped_at_exit() -> Iterator[None]:
    """Make Python's exit stop this block first, if it runs on a daemon thread.

    Python would unwind that thread wherever it is, which inside C++ aborts the process.
    """
    if not threading.current_thread().daemon:
        yield
        return
    _daemon_calls.add(ended := threading.Event())
    try:
        poll()
        yield
    finally:
        _daemon_calls.remove(ended)
        ended.set()


@atexit.register
def _stop_daemon_calls() -> None:
    _is_exiting.set()
    for ended in _daemon_calls.copy():
        ended.wait(MAX_EXIT_SECONDS)
