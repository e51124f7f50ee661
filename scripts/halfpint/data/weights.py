"""Corpus weights. They stay with a file's pairs as runs: so many pairs, of such a weight."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import TypeVar

from halfpint.utils.files import read_json

Runs = list[tuple[int, float]]
Pair = TypeVar("Pair")


def read_weight_runs(counts: Path) -> Runs:
    """From cleaning's or merging's counts, which name weights only if they differ."""
    stated = read_json(counts)
    return [(size, weight) for size, weight in stated.get("weights", [(stated["kept"], 1)])]


def each_weight(runs: Runs) -> Iterator[float]:
    return chain.from_iterable(repeat(weight, size) for size, weight in runs)


def repeat_by_weight(pairs: Iterable[Pair], runs: Runs, first: int = 0) -> Iterator[Pair]:
    """Each pair, as often as its weight says: at 1.5, once and twice in turns.

    `first` is the first pair's number.
    """
    ahead, end = [], 0
    for size, weight in runs:
        end += size
        ahead.append((min(size, max(0, end - first)), weight))
    for number, (pair, weight) in enumerate(zip(pairs, each_weight(ahead), strict=False), first):
        yield from repeat(pair, math.floor((number + 1) * weight) - math.floor(number * weight))
