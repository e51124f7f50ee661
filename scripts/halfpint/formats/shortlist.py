"""Store a lexical shortlist: the target pieces that each source piece may translate to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MIN_FIRST = 3  # EOS, <unk>, and one piece that a translation can begin with.

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Shortlist:
    """A `Shortlist` is a sparse source-by-target table of allowed pieces, in CSR form."""

    first: int  # Ids below this one are always allowed.
    offsets: NDArray[np.uint32]  # Source piece s has targets[offsets[s] : offsets[s + 1]].
    targets: NDArray[np.uint16]

    def __post_init__(self) -> None:
        arrays = [(array.dtype.name, array.ndim) for array in (self.offsets, self.targets)]
        if arrays != [("uint32", 1), ("uint16", 1)] or type(self.first) is not int:
            raise ValueError("the shortlist has the wrong type or shape")
        if not MIN_FIRST <= self.first <= self.vocab_size:
            raise ValueError("the shortlist's number of first pieces is out of range")
        ends = (self.offsets[0], self.offsets[-1])
        if ends != (0, len(self.targets)) or (self.offsets[1:] < self.offsets[:-1]).any():
            raise ValueError("the shortlist's offsets are out of order")
        if self.targets.max(initial=0) >= self.vocab_size:
            raise ValueError("the shortlist names a piece outside the vocabulary")

    @classmethod
    def from_pairs(
        cls, sources: Integers, targets: Integers, vocab_size: int, first: int = 0
    ) -> Self:
        """Build a shortlist from (source id, target id) pairs, in any order and with repeats."""
        keys = np.unique(sources.astype(np.int64) * vocab_size + targets)
        offsets = np.searchsorted(keys, np.arange(vocab_size + 1) * vocab_size)
        target_ids = (keys % vocab_size).astype(np.uint16)
        return cls(max(first, MIN_FIRST), offsets.astype(np.uint32), target_ids)

    @property
    def vocab_size(self) -> int:
        return len(self.offsets) - 1

    @property
    def sources(self) -> Integers:
        """Return the source piece of each entry of `targets`."""
        return np.repeat(np.arange(self.vocab_size), np.diff(self.offsets))

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.targets.nbytes

    def union(self, other: Self) -> Self:
        sources = np.concatenate([self.sources, other.sources])
        targets = np.concatenate([self.targets, other.targets])
        return self.from_pairs(sources, targets, self.vocab_size, max(self.first, other.first))

    def allowed(self, source: Sequence[int]) -> NDArray[np.bool_]:
        """Return a mask of the allowed pieces. It includes the source's, as names get copied."""
        mask = np.arange(self.vocab_size) < self.first
        for piece in source:
            mask[self.targets[self.offsets[piece] : self.offsets[piece + 1]]] = mask[piece] = True
        return mask
