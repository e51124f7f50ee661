"""Weigh the corpora, and the parts of a mix. Weights are run-length encoded as (pairs, weight)."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, TypeVar

from halfpint.utils.errors import HalfpintError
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


def sampling_factors(sizes: Mapping[str, float], shares: Mapping[str, float]) -> dict[str, float]:
    """Return how often each part's pairs occur: once, unless the part has a share of the mix."""
    sizes = {part: size for part, size in sizes.items() if size and shares.get(part) != 0}
    if not sizes:
        raise HalfpintError(
            "no pairs are left to train on: every translation was dropped, and "
            "distill.references is 0. Look at the teacher's output, or raise that share."
        )
    shares = {part: share for part, share in shares.items() if part in sizes}
    unshared_size = sum(sizes[part] for part in sizes.keys() - shares)
    total_share = sum(shares.values())
    if unshared_size and total_share < 1:
        total = unshared_size / (1 - total_share)
    else:  # No part keeps its size, so the shares divide the pairs that there are.
        sizes = {part: sizes[part] for part in shares}
        total = sum(sizes.values()) / total_share
    return {
        part: shares[part] * total / size if part in shares else 1 for part, size in sizes.items()
    }
