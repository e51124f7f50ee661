"""Hold a value for each two pieces that co-occur, as the EM of word alignment needs."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.data.alignment import Indices

PROBABILITY_FLOOR = 1e-7  # Lets an entry that was pruned from the table come back.


class TranslationTable(NamedTuple):
    """A `TranslationTable` is a sparse matrix, whose sorted keys are `source << 16 | target`."""

    keys: Indices
    values: NDArray[np.float64]

    @classmethod
    def empty(cls) -> Self:
        return cls(np.array([0]), np.array([0.0]))

    def look_up(self, keys: Indices) -> NDArray[np.float64]:
        """Return the values of `keys`, raised to PROBABILITY_FLOOR if lower or missing."""
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, self.values[indices], 0).clip(PROBABILITY_FLOOR)

    def plus(self, other: Self) -> Self:
        """Return the elementwise sum of the two tables."""
        keys, values = np.append(self.keys, other.keys), np.append(self.values, other.values)
        order = keys.argsort(kind="stable")  # A stable sort merges two sorted runs in linear time.
        starts = run_starts(keys[order])
        return type(self)(keys[order[starts]], np.add.reduceat(values[order], starts))

    def top_k(self, k: int) -> Self:
        """Return the table pruned to the `k` highest entries of each source piece."""
        sources = self.keys >> 16
        rank = np.arange(len(sources)) - np.searchsorted(sources, sources)
        kept = np.sort(np.lexsort((-self.values, sources))[rank < k])
        return type(self)(self.keys[kept], self.values[kept])


def sort_keys(keys: Indices, payloads: Indices) -> tuple[Indices, Indices]:
    """Sort a table's keys with their 31-bit payloads. This is several times faster than argsort."""
    packed = np.sort(keys << 31 | payloads)
    return packed >> 31, packed & (1 << 31) - 1


def run_starts(keys: Indices) -> Indices:
    """Return the index at which each run of equal keys starts."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
