"""Estimate confidence intervals for BLEU with Koehn's paired bootstrap resampling."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.metrics.scoring import Scorer, bleu_from_statistics

RESAMPLES = 1_000
PERCENTILES = (2.5, 97.5)


class Interval(NamedTuple):
    """An interval is a score, or a difference of scores, with its 95% confidence bounds."""

    value: float
    low: float
    high: float

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high


class PairedBootstrap:
    """A `PairedBootstrap` scores each named system on the same resamples of one test set."""

    def __init__(self, scorer: Scorer, hypotheses: Mapping[str, Sequence[str]]) -> None:
        self._statistics = {
            system: np.array(scorer.sentence_statistics(lines), dtype=np.int64)
            for system, lines in hypotheses.items()
        }
        random = np.random.default_rng(0)
        line_count = len(scorer.references)
        self._scores = {name: self.bleu(name, np.ones(line_count, np.bool_)) for name in hypotheses}
        self._resampled = {system: np.empty(RESAMPLES) for system in hypotheses}
        for index in range(RESAMPLES):  # One at a time: together they could fill the memory.
            weights = np.bincount(
                random.integers(line_count, size=line_count), minlength=line_count
            )
            for system, scores in self._resampled.items():
                scores[index] = self.bleu(system, weights)

    def bleu(self, system: str, weights: NDArray[np.bool_] | NDArray[np.int64]) -> float:
        """Return the system's corpus BLEU, with line i counted `weights[i]` times."""
        return bleu_from_statistics((weights @ self._statistics[system]).tolist())

    def interval(self, system: str) -> Interval:
        bounds = np.percentile(self._resampled[system], PERCENTILES)
        return Interval(self._scores[system], *bounds.tolist())

    def gain(self, system: str, over: str) -> Interval:
        """Return the BLEU of `system` minus that of `over`, with its confidence interval."""
        bounds = np.percentile(self._resampled[system] - self._resampled[over], PERCENTILES)
        return Interval(self._scores[system] - self._scores[over], *bounds.tolist())
