"""Store training pairs as token ids on disk, so that a corpus of any size opens instantly.

One file holds each pair's source ids and then its target ids, both ending in end-of-sentence.
Another holds the two lengths of each pair. Monolingual text is stored alike, a line at a time.
"""

import os
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.formats import layout
from halfpint.formats.vocabulary import EOS
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_write
from halfpint.utils.iterables import batched

CHUNK_PAIRS = 1_000
ID_TYPE = np.dtype("<u2")

Ids = NDArray[np.integer[Any]]


class Sentences(NamedTuple):
    """`Sentences` holds the ids of several sentences, end to end."""

    ids: Ids
    lengths: NDArray[np.int32]

    @classmethod
    def join(cls, sentences: Sequence[list[int]]) -> Self:
        ids = np.fromiter(chain.from_iterable(sentences), dtype=np.int32)
        return cls(ids, np.fromiter(map(len, sentences), dtype=np.int32))


class Corpus(Protocol):
    """A `Corpus` is what a training draws its batches from."""

    source_lengths: NDArray[np.int32]
    target_lengths: NDArray[np.int32]
    target_tokens: int

    def __len__(self) -> int: ...

    def read(self, pairs: NDArray[np.int64], seed: int = 0) -> tuple[Sentences, Sentences]:
        """Return the sources and the targets of these pairs. The seed decides any noise."""


def write_encoded(folder: Path, pairs: Iterator[Iterable[list[int]]]) -> None:
    """Write the pairs' ids and lengths into `folder`, appending EOS to each sentence."""
    with atomic_write(folder / layout.IDS) as ids, atomic_write(folder / layout.LENGTHS) as lengths:
        for chunk in batched(pairs, CHUNK_PAIRS):
            sentences = [[*side, EOS] for pair in chunk for side in pair]
            ids.write(np.fromiter(chain.from_iterable(sentences), dtype=ID_TYPE).tobytes())
            lengths.write(np.fromiter(map(len, sentences), dtype="<u4").tobytes())


class _IdsOnDisk:
    """`_IdsOnDisk` reads slices on demand, because mmap's pages would fill the job's memory."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def __getitem__(self, tokens: slice) -> Ids:
        size = ID_TYPE.itemsize * (tokens.stop - tokens.start)
        content = os.pread(self._descriptor, size, ID_TYPE.itemsize * tokens.start)
        return np.frombuffer(content, ID_TYPE)


class EncodedCorpus:
    """An `EncodedCorpus` implements `Corpus` for stored pairs. `reverse` swaps the two sides."""

    def __init__(
        self, ids: Ids | _IdsOnDisk, lengths: NDArray[np.int32], *, reverse: bool = False
    ) -> None:
        self._ids, self._lengths = ids, lengths
        self._ends = lengths.cumsum(dtype=np.int64)
        self._source_side, self._target_side = (1, 0) if reverse else (0, 1)
        self.source_lengths = lengths[self._source_side :: 2]
        self.target_lengths = lengths[self._target_side :: 2]
        self.target_tokens = int(self.target_lengths.sum(dtype=np.int64))

    @classmethod
    def open(cls, folder: Path, *, reverse: bool = False) -> Self:
        lengths = np.fromfile(folder / layout.LENGTHS, dtype="<i4")
        return cls(_IdsOnDisk(folder / layout.IDS), lengths, reverse=reverse)

    def alignment(self, folder: Path) -> Self:
        """Return the same pairs, with each token's alignment group in place of its id."""
        path = folder / layout.ALIGNMENT
        if path.stat().st_size != ID_TYPE.itemsize * self._ends[-1]:
            raise HalfpintError(f"{path} is of other pairs. Run `halfpint align` again.")
        return type(self)(_IdsOnDisk(path), self._lengths, reverse=bool(self._source_side))

    def __len__(self) -> int:
        return len(self.source_lengths)

    def source(self, pair: int) -> Ids:
        return self._sentence(2 * pair + self._source_side)

    def target(self, pair: int) -> Ids:
        return self._sentence(2 * pair + self._target_side)

    def read(self, pairs: NDArray[np.int64], seed: int = 0) -> tuple[Sentences, Sentences]:
        lengths, ends = self._lengths.reshape(-1, 2)[pairs], self._ends[2 * pairs + 1]
        spans = map(slice, (ends - lengths.sum(axis=1)).tolist(), ends.tolist())
        ids = np.concatenate([self._ids[span] for span in spans])
        sides = np.tile([0, 1], len(pairs)).repeat(lengths.ravel())
        source, target = self._source_side, self._target_side
        return (
            Sentences(ids[sides == source], lengths[:, source]),
            Sentences(ids[sides == target], lengths[:, target]),
        )

    def _sentence(self, index: int) -> Ids:
        end = self._ends[index]
        return self._ids[end - self._lengths[index] : end]


class EncodedText:
    """An `EncodedText` gives random access to lines of ids, without their end-of-sentence."""

    def __init__(self, ids: Ids | _IdsOnDisk, lengths_with_eos: NDArray[np.int32]) -> None:
        self._ids, self.lengths = ids, lengths_with_eos - 1
        self._starts = lengths_with_eos.cumsum(dtype=np.int64) - lengths_with_eos

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(_IdsOnDisk(folder / layout.IDS), np.fromfile(folder / layout.LENGTHS, "<i4"))

    @classmethod
    def of(cls, lines: Iterable[list[int]]) -> Self:
        """Return these lines, held in memory at four bytes a token."""
        ids, lengths = array("i"), array("i")
        for line in lines:
            ids.extend([*line, EOS])
            lengths.append(len(line) + 1)
        return cls(np.asarray(ids), np.asarray(lengths))

    def line(self, index: int) -> Ids:
        start = self._starts[index]
        return self._ids[start : start + self.lengths[index]]
