"""Serve monolingual text as training pairs, whose noise is drawn when they are read."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.data.dataset import EncodedText, Sentences
from halfpint.data.noise import Noise
from halfpint.formats import layout
from halfpint.utils.files import read_lines, read_tsv

SIDES = ("source", "target")
TEXT_FILES = [layout.TRAIN_PAIRS, *layout.MONOLINGUAL.values()]


class LanguageText(NamedTuple):
    """A `LanguageText` describes one language's lines, which are consecutive in the text."""

    lines: int
    prefix: list[int]  # The special tokens around each source and each target.
    suffix: list[int]


class DenoisingCorpus:
    """A `DenoisingCorpus` implements `Corpus`. It repeats the smaller language's lines."""

    def __init__(
        self,
        text: EncodedText,
        languages: Sequence[LanguageText],
        noise: Noise,
        temperature: float = 1,
    ) -> None:
        self._text, self._languages, self._noise = text, languages, noise
        sizes = np.array([language.lines for language in languages])
        counts = balanced_sizes(sizes.tolist(), temperature)
        self._language_of_pair = np.arange(len(sizes), dtype=np.int8).repeat(counts)
        self._line_of_pair = np.concatenate(
            [
                end - size + np.arange(count) * size // max(1, count)
                for end, size, count in zip(sizes.cumsum(), sizes, counts, strict=True)
            ]
        )
        specials = np.array([len(x.prefix + x.suffix) for x in languages], np.int32).repeat(counts)
        self.source_lengths = text.lengths[self._line_of_pair] + specials  # An upper bound.
        self.target_lengths = noise.target_lengths(text.lengths)[self._line_of_pair] + specials
        self.target_tokens = int(self.target_lengths.sum(dtype=np.int64))

    def __len__(self) -> int:
        return len(self._line_of_pair)

    def read(self, pairs: NDArray[np.int64], seed: int = 0) -> tuple[Sentences, Sentences]:
        sources, targets = zip(*self.noised(pairs.tolist(), seed), strict=True)
        return Sentences.join(sources), Sentences.join(targets)

    def noised(self, pairs: Sequence[int], seed: int) -> Iterator[tuple[list[int], list[int]]]:
        """Yield these pairs. Each one's noise depends on the seed, and not on its batch."""
        for pair in pairs:
            _, prefix, suffix = self._languages[self._language_of_pair[pair]]
            ids = self._text.line(self._line_of_pair[pair]).tolist()
            source, target = self._noise(ids, Random(seed * len(self) + pair))
            yield prefix + source + suffix, prefix + target + suffix


def balanced_sizes(sizes: Sequence[int], temperature: float) -> list[int]:
    """Return sizes in proportion to the power 1 / `temperature` of these. The largest stays."""
    return [round(max(sizes) * (size / max(sizes)) ** (1 / temperature)) for size in sizes]


def training_lines(folder: Path, side: str) -> Iterator[str]:
    """Yield all of a run's text in one language: its side of the corpus, then the monolingual."""
    parallel = (pair[SIDES.index(side)] for pair in read_tsv(folder / layout.TRAIN_PAIRS))
    return chain(parallel, read_lines(folder / layout.MONOLINGUAL[side]))


def validation_lines(folder: Path, side: str) -> list[str]:
    lines = (pair[SIDES.index(side)] for pair in read_tsv(folder / layout.VALID_PAIRS))
    return list(filter(None, lines))
