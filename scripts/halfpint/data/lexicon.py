"""A shortlist from encoded pairs, by IBM Model 1 over pieces.

The corpus streams by in chunks, and each source piece keeps only its strongest candidates, so time
is linear in the corpus, and memory follows the vocabulary alone.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.data.alignment import Indices, cells
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import EOS

ITERATIONS = 4
PAIRS_PER_PIECE = 100  # A corpus with more is sampled evenly.
MAX_SENTENCE_PIECES = 256
CHUNK_CELLS = 2_000_000
SPARE_CANDIDATES = 100
UNSEEN = 1e-7  # The probability of a pair that the table lacks, with which it can come back.


class Table(NamedTuple):
    """A sparse matrix. Its sorted keys are `source << 16 | target`."""

    keys: Indices
    values: NDArray[np.float64]

    def look_up(self, keys: Indices) -> NDArray[np.float64]:
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], 0).clip(UNSEEN)

    def plus(self, other: Self) -> Self:
        keys, values = np.append(self.keys, other.keys), np.append(self.values, other.values)
        order = keys.argsort(kind="stable")  # It merges two sorted runs in linear time.
        starts = _starts(keys[order])
        return type(self)(keys[order[starts]], np.add.reduceat(values[order], starts))

    def strongest(self, count: int) -> Self:
        """At most `count` entries of each source."""
        sources = self.keys >> 16
        rank = np.arange(len(sources)) - np.searchsorted(sources, sources)
        kept = np.sort(np.lexsort((-self.values, sources))[rank < count])
        return type(self)(self.keys[kept], self.values[kept])


def build_shortlist(corpus: EncodedCorpus, vocab_size: int, frequent: int, best: int) -> Shortlist:
    """The `best` likeliest targets of each source piece, and the `frequent` commonest of all."""
    candidates, sample_size = best + SPARE_CANDIDATES, PAIRS_PER_PIECE * vocab_size
    probabilities = empty = Table(np.array([0]), np.array([0.0]))
    for _ in range(ITERATIONS):
        counts, totals, occurrences = empty, np.full(vocab_size, UNSEEN), np.zeros(vocab_size)
        for sources, targets, source_token, target_token in _chunks(corpus, sample_size):
            keys = sources[source_token] << 16 | targets[target_token]
            expected = _expected_counts(keys, target_token, probabilities)
            counts = counts.plus(expected)
            totals += np.bincount(expected.keys >> 16, expected.values, vocab_size)
            occurrences += np.bincount(targets, minlength=vocab_size)
            if len(counts.keys) > 2 * candidates * vocab_size:
                counts = counts.strongest(candidates)
        probabilities = Table(counts.keys, counts.values / totals[counts.keys >> 16])

    # Every source ends in end-of-sentence, so its list is the place for what is always allowed.
    # The lowest ids would not do: they are bytes and placeholders, not the common pieces.
    common = np.argsort(-occurrences, kind="stable")[:frequent]
    keys = np.concatenate([probabilities.strongest(best).keys, EOS << 16 | common])
    return Shortlist.of(keys >> 16, keys & 0xFFFF, vocab_size)


def _expected_counts(keys: Indices, tokens: Indices, probabilities: Table) -> Table:
    """Each target token is shared out among its cells, in proportion to their probabilities."""
    packed = np.sort(keys << 31 | tokens)  # Several times faster than an argsort.
    keys, tokens = packed >> 31, packed & (1 << 31) - 1
    starts = _starts(keys)
    claims = probabilities.look_up(keys[starts]).repeat(np.diff(starts, append=len(keys)))
    shares = claims / np.bincount(tokens, claims)[tokens]
    return Table(keys[starts], np.add.reduceat(shares, starts))


def _starts(keys: Indices) -> Indices:
    """Of each run of equal keys."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def _chunks(
    corpus: EncodedCorpus, most: int
) -> Iterator[tuple[Indices, Indices, Indices, Indices]]:
    """The source and target ids of some pairs, and the place among them of each cell's tokens."""
    pairs = np.linspace(0, len(corpus), min(len(corpus), most), endpoint=False, dtype=np.int64)
    source_lengths, target_lengths = (
        lengths[pairs].clip(max=MAX_SENTENCE_PIECES).astype(np.int64)
        for lengths in (corpus.source_lengths, corpus.target_lengths)
    )
    chunk_of_pair = (source_lengths * target_lengths).cumsum() // CHUNK_CELLS
    for own in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(chunk_of_pair)) + 1):
        sources, targets = (
            np.concatenate(
                [side(pair)[:MAX_SENTENCE_PIECES] for pair in pairs[own]], dtype=np.int64
            )
            for side in (corpus.source, corpus.target)
        )
        yield sources, targets, *cells(source_lengths[own], target_lengths[own])
