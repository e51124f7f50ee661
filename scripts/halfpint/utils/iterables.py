"""Batch and sample streams that are too long to hold in memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items. The last may be shorter. Python 3.11's itertools lacks this."""
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])


def reservoir_sample(items: Iterable[Item], size: int, seed: int) -> list[Item]:
    """Return a uniform random sample of up to `size` items, in one pass over them."""
    random = Random(seed)
    reservoir: list[Item] = []
    for index, item in enumerate(items):
        if index < size:
            reservoir.append(item)
        elif (slot := random.randrange(index + 1)) < size:
            reservoir[slot] = item
    return reservoir
