"""Training pairs as ids on disk, so that a corpus of any size opens at once.

One file holds each pair's source ids and then its target ids, both ending in end-of-sentence.
Another holds the two lengths of each pair.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from halfpint import layout
from halfpint.data.corpus import read_tsv
from halfpint.files import atomic_write
from halfpint.messages import say
from halfpint.vocab import EOS, Vocabulary

CHUNK_PAIRS = 10_000

Ids = NDArray[np.integer[Any]]


def encode_corpus(folder: Path) -> None:
    """The references alone, in the run's vocabulary: what most trainings share."""
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    pairs = (map(vocabulary.encode, pair) for pair in read_tsv(folder / layout.TRAIN_PAIRS))
    write_encoded(folder / layout.ENCODED, pairs)
    corpus = EncodedCorpus.open(folder / layout.ENCODED)
    say(f"encoded {len(corpus):,} pairs, with {corpus.target_tokens:,} target tokens")


def write_encoded(folder: Path, pairs: Iterator[Iterable[list[int]]]) -> None:
    with atomic_write(folder / layout.IDS) as ids, atomic_write(folder / layout.LENGTHS) as lengths:
        while chunk := list(islice(pairs, CHUNK_PAIRS)):
            sentences = [[*side, EOS] for pair in chunk for side in pair]
            ids.write(np.fromiter(chain.from_iterable(sentences), dtype="<u2").tobytes())
            lengths.write(np.fromiter(map(len, sentences), dtype="<u4").tobytes())


class EncodedCorpus:
    def __init__(self, ids: Ids, lengths: NDArray[np.int32], *, reverse: bool = False) -> None:
        self._ids = ids
        self._ends = lengths.cumsum(dtype=np.int64)
        self._lengths = lengths
        self._source_side, self._target_side = (1, 0) if reverse else (0, 1)
        self.source_lengths = lengths[self._source_side :: 2]
        self.target_lengths = lengths[self._target_side :: 2]
        self.target_tokens = int(self.target_lengths.sum(dtype=np.int64))

    @classmethod
    def open(cls, folder: Path, *, reverse: bool = False) -> Self:
        ids = np.asarray(np.memmap(folder / layout.IDS, dtype="<u2", mode="r"))
        lengths = np.fromfile(folder / layout.LENGTHS, dtype="<u4").astype(np.int32)
        return cls(ids, lengths, reverse=reverse)

    def __len__(self) -> int:
        return len(self.source_lengths)

    def source(self, pair: int) -> Ids:
        return self._sentence(2 * pair + self._source_side)

    def target(self, pair: int) -> Ids:
        return self._sentence(2 * pair + self._target_side)

    def _sentence(self, index: int) -> Ids:
        end = self._ends[index]
        return self._ids[end - self._lengths[index] : end]
