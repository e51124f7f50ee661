"""Estimate confidence intervals for BLEU or chrF with Koehn's paired bootstrap resampling."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.metrics.scoring import Metric, Scorer

RESAMPLES = 1_000
PERCENTILES = (2.5, 97.5)


class Interval(NamedTuple):
    """An interval is a score, or a difference of scores, with its 95% confidence bounds."""

    value: float
    low: float
    high: float

    @property
    def includes_zero(self) -> bool:
        """Return whether a difference is within the noise, and so is a tie."""
        return self.low <= 0 <= self.high


class PairedBootstrap:
    """A `PairedBootstrap` scores each named system on the same resamples of one test set."""

    def __init__(
        self, scorer: Scorer, hypotheses: Mapping[str, Sequence[str]], metric: Metric = "bleu"
    ) -> None:
        self._metric = scorer.metrics[metric]
        self._statistics = {
            system: np.array(self._metric.sentence_statistics(lines), dtype=np.int64)
            for system, lines in hypotheses.items()
        }
        random = np.random.default_rng(0)
        line_count = len(scorer.references)
        self._scores = {
            name: self.score(name, np.ones(line_count, np.bool_)) for name in hypotheses
        }
        self._resampled = {system: np.empty(RESAMPLES) for system in hypotheses}
        for index in range(RESAMPLES):  # One at a time: together they could fill the memory.
            weights = np.bincount(
                random.integers(line_count, size=line_count), minlength=line_count
            )
            for system, scores in self._resampled.items():
                scores[index] = self.score(system, weights)

    def score(self, system: str, weights: NDArray[np.bool_] | NDArray[np.int64]) -> float:
        """Return the system's corpus score, with line i counted `weights[i]` times."""
        return self._metric.score_of((weights @ self._statistics[system]).tolist())

    def interval(self, system: str) -> Interval:
        bounds = np.percentile(self._resampled[system], PERCENTILES)
        return Interval(self._scores[system], *bounds.tolist())

    def gain(self, system: str, over: str) -> Interval:
        """Return the score of `system` minus that of `over`, with its confidence interval."""
        bounds = np.percentile(self._resampled[system] - self._resampled[over], PERCENTILES)
        return Interval(self._scores[system] - self._scores[over], *bounds.tolist())

    def p_value(self, system: str, over: str) -> float:
        """Return the two-sided p-value of a difference: how often a resample has the other sign."""
        differences = self._resampled[system] - self._resampled[over]
        against = min(int((differences <= 0).sum()), int((differences >= 0).sum()))
        return min(1.0, (2 * against + 1) / (RESAMPLES + 1))
