"""Corrupt a sentence for denoising pre-training, as BART and mBART do, or as T5 does."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from random import Random
from typing import Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from halfpint.text.spans import UNSPACED

# Where a script has no spaces, each piece counts as a word. So does the first byte of a character
# that has no piece, and takes three or four bytes.
_WORD_START = regex.compile(rf"▁|(?!\p{{M}})[{UNSPACED}]|<0x[EF].>")

Span = tuple[int, int]  # The first unit, and the one after the last.
Lengths = NDArray[np.int32]


class Noise(Protocol):
    """A `Noise` makes a training pair of a sentence. The source is never longer than that."""

    def __call__(self, ids: list[int], random: Random) -> tuple[list[int], list[int]]:
        """Return the source and the target."""

    def target_lengths(self, lengths: Lengths) -> Lengths:
        """Return the targets' lengths for sentences of these lengths. They are not random."""


@dataclass(frozen=True)
class TextInfilling:
    """Replace each span of whole words by one mask token. The target is the whole sentence."""

    word_starts: Sequence[bool]  # For each id, whether its piece begins a word.
    mask: int
    mask_ratio: float
    span_length: float
    sentence_ends: Container[int] = ()  # A line's sentences are shuffled, if they end in these.
    shuffle_distance: int = 0  # The most places that a word or a mask then moves.

    def __call__(self, ids: list[int], random: Random) -> tuple[list[int], list[int]]:
        source = self._shuffle_sentences(ids, random) if self.sentence_ends else ids
        starts = [at for at, token in enumerate(source) if not at or self.word_starts[token]]
        words = [source[start:end] for start, end in pairwise([*starts, len(source)])]
        spans = _place_spans(len(words), self._span_lengths(len(words), random), random)
        for first, end in reversed(spans):
            words[first:end] = [[self.mask]]
        if self.shuffle_distance:  # This is the local shuffle of Lample et al. (2018).
            keys = [at + random.uniform(0, self.shuffle_distance + 1) for at in range(len(words))]
            words = [word for _, word in sorted(zip(keys, words, strict=True))]
        return list(chain.from_iterable(words)), ids

    def target_lengths(self, lengths: Lengths) -> Lengths:
        return lengths

    def _shuffle_sentences(self, ids: list[int], random: Random) -> list[int]:
        starts = (
            at
            for at, (previous, token) in enumerate(pairwise(ids), start=1)
            if previous in self.sentence_ends and self.word_starts[token]
        )
        sentences = [ids[start:end] for start, end in pairwise([0, *starts, len(ids)])]
        random.shuffle(sentences)
        return list(chain.from_iterable(sentences))

    def _span_lengths(self, words: int, random: Random) -> list[int]:
        """Draw lengths from a Poisson distribution, until they add up to the words to mask."""
        remaining = int(self.mask_ratio * words + random.random())  # Stochastic rounding.
        max_spans, lengths = words - remaining + 1, list[int]()
        while remaining:
            is_last = len(lengths) + 1 == max_spans  # No word is left to separate another span.
            length = remaining if is_last else min(remaining, _poisson(self.span_length, random))
            if length:
                lengths.append(length)
                remaining -= length
        random.shuffle(lengths)  # The one that was cut short may be anywhere.
        return lengths


@dataclass(frozen=True)
class SpanCorruption:
    """Replace each span of tokens by its own sentinel. The target lists sentinels and spans."""

    sentinels: Sequence[int]
    mask_ratio: float
    span_length: float

    def __call__(self, ids: list[int], random: Random) -> tuple[list[int], list[int]]:
        masked, count = self._sizes(len(ids))
        cuts = [0, *sorted(random.sample(range(1, masked), count - 1)), masked]
        spans = _place_spans(len(ids), [end - start for start, end in pairwise(cuts)], random)
        source, target, kept_from = [], [], 0
        for sentinel, (first, end) in zip(self.sentinels, spans, strict=False):
            source += [*ids[kept_from:first], sentinel]
            target += [sentinel, *ids[first:end]]
            kept_from = end
        return source + ids[kept_from:], target

    def target_lengths(self, lengths: Lengths) -> Lengths:
        by_length = [sum(self._sizes(length)) for length in range(lengths.max() + 1)]
        return np.array(by_length, dtype=np.int32)[lengths]

    def _sizes(self, tokens: int) -> tuple[int, int]:
        """Return how many tokens are masked, and in how many spans."""
        masked = max(1, round(self.mask_ratio * tokens))
        count = min(round(masked / self.span_length), tokens - masked + 1, len(self.sentinels))
        return masked, max(1, count)


def starts_word(piece: str) -> bool:
    """Return whether a SentencePiece piece begins a word."""
    return bool(_WORD_START.match(piece))


def _place_spans(units: int, lengths: Sequence[int], random: Random) -> list[Span]:
    """Place spans of these lengths at random among `units`, in order, so that no two touch."""
    gaps = sorted(random.sample(range(units - sum(lengths) + 1), len(lengths)))
    ends = [gap + masked for gap, masked in zip(gaps, accumulate(lengths), strict=True)]
    return [(end - length, end) for end, length in zip(ends, lengths, strict=True)]


def _poisson(mean: float, random: Random) -> int:
    """Draw a Poisson number. Seeding NumPy's generator for each sentence would take longer."""
    count, product, limit = 0, random.random(), math.exp(-mean)
    while product > limit:
        count, product = count + 1, product * random.random()
    return count
