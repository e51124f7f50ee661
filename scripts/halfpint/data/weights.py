"""Apply corpus weights, which are run-length encoded as (number of pairs, weight)."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, TypeVar

from halfpint.utils.files import read_json

WeightRuns = list[tuple[int, float]]
Pair = TypeVar("Pair")


def read_weight_runs(path: Path) -> WeightRuns:
    """Return the runs in a cleaning or merging report, which lists weights only if they differ."""
    report = read_json(path)
    return [(size, weight) for size, weight in report.get("weights", [(report["kept"], 1)])]


def training_size(cleaning: Mapping[str, Any]) -> int:
    """Return the pairs in a cleaning report, or else the lines that a teacher makes pairs of."""
    return int(cleaning["kept"] or cleaning["mono"]["source"]["kept"])


def weighted_size(runs: WeightRuns) -> float:
    """Return the number of pairs, counting each as often as its weight."""
    return sum(size * weight for size, weight in runs)


def pair_weights(runs: WeightRuns) -> Iterator[float]:
    return chain.from_iterable(repeat(weight, size) for size, weight in runs)


def repeat_by_weight(pairs: Iterable[Pair], runs: WeightRuns, first: int = 0) -> Iterator[Pair]:
    """Yield each pair as often as its weight: at 1.5, alternately once and twice.

    `first` is the corpus index of the first of `pairs`.
    """
    remaining, end = [], 0
    for size, weight in runs:
        end += size
        remaining.append((min(size, max(0, end - first)), weight))
    for index, pair, weight in zip(count(first), pairs, pair_weights(remaining), strict=False):
        yield from repeat(pair, math.floor((index + 1) * weight) - math.floor(index * weight))
