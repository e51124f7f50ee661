"""Training pairs as ids on disk, so that a corpus of any size opens at once.

One file holds each pair's source ids and then its target ids, both ending in end-of-sentence.
Another holds the two lengths of each pair.
"""

from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from halfpint import layout
from halfpint.data.corpus import read_tsv
from halfpint.files import atomic_write
from halfpint.messages import say
from halfpint.vocab import EOS, Vocabulary

CHUNK_PAIRS = 10_000


def encode_corpus(folder: Path) -> None:
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    pairs = read_tsv(folder / layout.TRAIN_PAIRS)
    with (
        atomic_write(folder / layout.ENCODED_IDS) as ids,
        atomic_write(folder / layout.ENCODED_LENGTHS) as lengths,
    ):
        while chunk := list(islice(pairs, CHUNK_PAIRS)):
            sentences = [[*vocabulary.encode(side), EOS] for pair in chunk for side in pair]
            ids.write(np.fromiter(chain.from_iterable(sentences), dtype="<u2").tobytes())
            lengths.write(np.fromiter(map(len, sentences), dtype="<u4").tobytes())
    corpus = EncodedCorpus(folder)
    say(f"encoded {len(corpus):,} pairs, with {corpus.target_tokens:,} target tokens")


class EncodedCorpus:
    def __init__(self, folder: Path) -> None:
        self._ids = np.asarray(np.memmap(folder / layout.ENCODED_IDS, dtype="<u2", mode="r"))
        lengths = np.fromfile(folder / layout.ENCODED_LENGTHS, dtype="<u4").astype(np.int32)
        self._ends = lengths.cumsum(dtype=np.int64)
        self._lengths = lengths
        self.source_lengths, self.target_lengths = lengths[0::2], lengths[1::2]
        self.target_tokens = int(self.target_lengths.sum(dtype=np.int64))

    def __len__(self) -> int:
        return len(self.source_lengths)

    def source(self, pair: int) -> NDArray[np.uint16]:
        return self._sentence(2 * pair)

    def target(self, pair: int) -> NDArray[np.uint16]:
        return self._sentence(2 * pair + 1)

    def _sentence(self, index: int) -> NDArray[np.uint16]:
        end = self._ends[index]
        return self._ids[end - self._lengths[index] : end]
