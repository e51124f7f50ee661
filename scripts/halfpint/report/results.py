"""Compare the systems on one test set. A system is a row of summary.json: a model in a dtype."""

import math
from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
from sacrebleu.metrics.chrf import CHRF

from halfpint.data.filters import word_count
from halfpint.formats import layout
from halfpint.formats.variants import VARIANTS
from halfpint.metrics.bootstrap import Interval, PairedBootstrap
from halfpint.metrics.error_checks import count_errors
from halfpint.metrics.scoring import Scorer
from halfpint.metrics.tm_baseline import Match, read_matches
from halfpint.metrics.word_errors import MissedWord, most_missed_words
from halfpint.report.summary import Summary, measures_agreement
from halfpint.text.spans import UNSPACED
from halfpint.utils.files import read_lines

# A band includes its lower bound and not its upper one, hence 1.01.
MATCH_BANDS = {"Near duplicate": (0.75, 1.01), "Similar": (0.5, 0.75), "New": (0, 0.5)}
LENGTH_BANDS = {
    "1 to 5 words": (0, 6),
    "6 to 10 words": (6, 11),
    "11 to 20 words": (11, 21),
    "21 to 40 words": (21, 41),
    "over 40 words": (41, math.inf),
}
MAX_REGRESSIONS = 5

_TOKEN = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\X")

Diff = list[tuple[str, bool]]  # The parts of a text, and whether each differs from another text.


class Band(NamedTuple):
    """A band is the set of test lines whose length, or whose fuzzy match, is in one range."""

    name: str
    minimum: float
    line_count: int
    share: float
    bleus: list[float]  # One per requested system, then the translation-memory baseline's.


class Regression(NamedTuple):
    """A regression is a test line that one system translates worse than another."""

    chrf_drop: float
    source: str
    reference: str
    better: Diff
    worse: Diff


class TestSetResults:
    """Compare every system's hypotheses, and the translation-memory baseline's, on a test set."""

    def __init__(self, name: str, summary: Summary, folder: Path) -> None:
        self.name, self.measures_agreement = name, measures_agreement(summary, name)
        self.is_reversed = bool(layout.reversed_target(name))
        self.sources = list(read_lines(folder / layout.test_source(name)))
        self.references = list(read_lines(folder / layout.test_reference(name)))
        self._matches = read_matches(folder, name)
        paths = map(self._key, summary["systems"])
        self._hypotheses = {path: list(read_lines(folder / path)) for path in paths}
        self._hypotheses[self._key(None)] = [match.target for match in self._matches]
        scorer = Scorer(
            self.references, layout.reversed_target(name) or summary["languages"]["target"]
        )
        self._bootstrap = PairedBootstrap(scorer, self._hypotheses)
        self.tm_scores = scorer.scores(self._hypotheses[self._key(None)])

    def interval(self, system: Summary) -> Interval:
        """Return the system's BLEU, with its confidence interval."""
        return self._bootstrap.interval(self._key(system))

    def gain(self, system: Summary, over: Summary | None) -> Interval:
        """Return the BLEU gain over another system, or for None over the translation memory."""
        return self._bootstrap.gain(self._key(system), self._key(over))

    def error_counts(self, system: Summary) -> dict[str, int]:
        return count_errors(self.sources, self.references, self._hypotheses[self._key(system)])

    def match_bands(self, systems: list[Summary]) -> list[Band]:
        """Return the systems' BLEU in each band, from most to least like the training data."""
        return self._bands([match.similarity for match in self._matches], MATCH_BANDS, systems)

    def length_bands(self, systems: list[Summary]) -> list[Band]:
        """Return the systems' BLEU in each band of source lengths that has any lines."""
        bands = self._bands(list(map(word_count, self.sources)), LENGTH_BANDS, systems)
        return [band for band in bands if band.line_count]

    def missed_words(self, system: Summary) -> list[MissedWord]:
        return most_missed_words(self.references, self._hypotheses[self._key(system)])

    def best_match(self) -> tuple[str, Match]:
        """Return the test source that is most similar to a training source, and its match."""
        lines = zip(self.sources, self._matches, strict=True)
        return max(lines, key=lambda line: line[1].similarity)

    def worst_regressions(self, system: Summary, against: Summary) -> list[Regression]:
        """Return the lines where `system` trails `against` most in chrF, which suits sentences."""
        chrf, drops = CHRF(), []
        outputs = self._hypotheses[self._key(against)], self._hypotheses[self._key(system)]
        for source, reference, *pair in zip(self.sources, self.references, *outputs, strict=True):
            if pair[0] != pair[1]:
                high, low = (chrf.sentence_score(text, [reference]).score for text in pair)
                drops.append((high - low, source, reference, pair))
        return [
            Regression(drop, source, reference, *diff_words(*pair))
            for drop, source, reference, pair in sorted(drops, reverse=True)[:MAX_REGRESSIONS]
            if drop > 0
        ]

    def _bands(
        self, values: list[float], ranges: Mapping[str, tuple[float, float]], systems: list[Summary]
    ) -> list[Band]:
        bands, keys = [], list(map(self._key, (*systems, None)))
        for name, (low, high) in ranges.items():
            in_band = (low <= np.array(values)) & (np.array(values) < high)
            bleus = [self._bootstrap.score(key, in_band) for key in keys]
            bands.append(Band(name, low, int(in_band.sum()), float(in_band.mean()), bleus))
        return bands

    def _key(self, system: Summary | None) -> str:
        """Return the path of a system's hypotheses. None is the translation-memory baseline."""
        return str(system["tests"][self.name]["translation"]) if system else "translation memory"


def method_of(system: Summary) -> str:
    """Return the method of a system's model variant, or else "teacher" or "parent"."""
    stage: str = system["stage"]
    return VARIANTS[stage].method if stage in VARIANTS else stage


def diff_words(first: str, second: str) -> tuple[Diff, Diff]:
    """Split two texts into parts, and mark the words in which they differ."""
    left, right = _TOKEN.findall(first), _TOKEN.findall(second)
    edits = SequenceMatcher(str.isspace, left, right, autojunk=False).get_opcodes()
    return (
        [("".join(left[i:j]), tag != "equal") for tag, i, j, _, _ in edits if j > i],
        [("".join(right[i:j]), tag != "equal") for tag, _, _, i, j in edits if j > i],
    )
