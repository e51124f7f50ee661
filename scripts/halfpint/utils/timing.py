"""Time calls by the wall clock."""

import time
from collections.abc import Callable


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
