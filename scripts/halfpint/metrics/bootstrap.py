"""How much of a score is the luck of the test set: Koehn's paired bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.metrics.scoring import Scorer

RESAMPLES = 1_000
PERCENTILES = (2.5, 97.5)


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        """Of a difference: whether it may well be none."""
        return self.low <= 0 <= self.high


class BootstrapBleu:
    """A translation's BLEU on resamples of its test set, which are the same for every system."""

    def __init__(self, scorer: Scorer, translations: Sequence[str]) -> None:
        self._counts = np.array(scorer.counts(translations), dtype=np.int64)
        random, lines = np.random.default_rng(0), len(translations)
        self.bleu = self.bleu_of(np.ones(lines, dtype=np.bool_))
        draws = (
            np.bincount(random.integers(lines, size=lines), minlength=lines)
            for _ in range(RESAMPLES)
        )
        self._scores = np.array(list(map(self.bleu_of, draws)))

    def bleu_of(self, weights: NDArray[np.bool_] | NDArray[np.int64]) -> float:
        """With each line counted so often."""
        return Scorer.bleu_of_counts((weights @ self._counts).tolist())

    def interval(self) -> Interval:
        return Interval(self.bleu, *np.percentile(self._scores, PERCENTILES).tolist())

    def gain_over(self, other: "BootstrapBleu") -> Interval:
        gains = np.percentile(self._scores - other._scores, PERCENTILES)
        return Interval(self.bleu - other.bleu, *gains.tolist())
