"""Threads that share one call's batches, and that stop when their caller does."""

import math
import threading
from collections.abc import Callable, Sequence, Sized
from functools import partial

from halfpint.inference.engine import Result, map_length_batches


class _Worker(threading.local):
    abandoned: threading.Event | None = None  # None on a thread that is no worker.


class _AbandonedError(Exception):
    """Ends a worker's batch. Nobody is left to see it."""


_worker = _Worker()


def on_threads(
    items: Sequence[Sized],
    batch_size: int,
    process: Callable[[list[int]], list[Result]],
    threads: int,
) -> list[Result]:
    """As `in_batches`. A worker that calls it starts no further threads."""
    if threads == 1 or len(items) <= 1 or _worker.abandoned:
        return map_length_batches(items, batch_size, process)
    from concurrent.futures import ThreadPoolExecutor  # Slow to import, and one line needs none.

    # Batches never change a result, so a short input is cut finer, to occupy every thread.
    batch_size = min(batch_size, math.ceil(len(items) / threads))
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=partial(setattr, _worker, "abandoned", abandoned)
    )
    try:
        return map_length_batches(items, batch_size, process, pool.map)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def poll() -> None:
    """For native code to call. On the main thread, entering it lets Python handle Ctrl-C."""
    if _worker.abandoned and _worker.abandoned.is_set():
        raise _AbandonedError
