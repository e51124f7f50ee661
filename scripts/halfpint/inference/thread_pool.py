"""Run one call's batches on a pool of threads, and cancel them if the caller is interrupted."""

import math
import threading
from collections.abc import Callable, Sequence, Sized

from halfpint.inference.engine import Result, map_length_batches


class _WorkerState(threading.local):
    cancelled: threading.Event | None = None  # None on a thread that is not a pool's worker.


_worker = _WorkerState()


def map_on_threads(
    items: Sequence[Sized],
    batch_size: int,
    process: Callable[[list[int]], list[Result]],
    threads: int,
) -> list[Result]:
    """Run `map_length_batches` on a thread pool. A call from a worker starts no further threads."""
    if len(items) == 1:
        return process([0])
    if threads == 1 or not items or is_worker():
        return map_length_batches(items, batch_size, process)
    from concurrent.futures import ThreadPoolExecutor  # Slow to import; one line needs no pool.

    # Batching never changes a result, so a short input gets smaller batches, to use every thread.
    batch_size = min(batch_size, math.ceil(len(items) / threads))
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker, "cancelled", cancelled)
    )
    try:
        return map_length_batches(items, batch_size, process, pool.map)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def is_worker() -> bool:
    return _worker.cancelled is not None


def poll() -> None:
    """Raise if the caller has gone. The C++ calls this, which also lets Python handle Ctrl-C."""
    if _worker.cancelled and _worker.cancelled.is_set():
        raise InterruptedError  # Ends this worker's batch, whose result nobody will read.
