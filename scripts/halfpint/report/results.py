"""One test set, with every system's translation of it."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
from sacrebleu.metrics.chrf import CHRF

from halfpint.formats import layout
from halfpint.metrics.bootstrap import BootstrapBleu, Interval
from halfpint.metrics.error_checks import count_errors
from halfpint.metrics.scoring import Scorer
from halfpint.metrics.tm_baseline import Match, read_matches
from halfpint.report.summary import Summary
from halfpint.text.spans import UNSPACED
from halfpint.utils.files import read_lines

BANDS = {"Near twin": (0.75, 1.01), "Similar": (0.5, 0.75), "New": (0, 0.5)}
SHOWN_LOSSES = 5

_TOKEN = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\X")

Marked = list[tuple[str, bool]]  # A text in parts, and whether each differs.


class Band(NamedTuple):
    name: str
    lowest: float
    lines: int
    share: float
    bleus: list[float]  # Of the systems that were asked for, and last of the look-up.


class Loss(NamedTuple):
    chrf: float
    source: str
    reference: str
    better: Marked
    worse: Marked


class TestSetResults:
    def __init__(self, name: str, summary: Summary, folder: Path) -> None:
        self.name = name
        self.sources = list(read_lines(folder / layout.test_source(name)))
        self.references = list(read_lines(folder / layout.test_reference(name)))
        scorer = Scorer(self.references, summary["languages"]["target"])
        paths = map(self._path, summary["systems"])
        self._lines = {path: list(read_lines(folder / path)) for path in paths}
        self._resampled = {path: BootstrapBleu(scorer, own) for path, own in self._lines.items()}
        self._matches = read_matches(folder, name)
        looked_up = [match.target for match in self._matches]
        self._lookup, self.lookup_scores = (
            BootstrapBleu(scorer, looked_up),
            scorer.scores(looked_up),
        )

    def interval(self, system: Summary) -> Interval:
        return self._resampled[self._path(system)].interval()

    def gain(self, system: Summary, over: Summary | None) -> Interval:
        """Over another system, or over the look-up."""
        other = self._resampled[self._path(over)] if over else self._lookup
        return self._resampled[self._path(system)].gain_over(other)

    def faults(self, system: Summary) -> dict[str, int]:
        return count_errors(self.sources, self.references, self._lines[self._path(system)])

    def bands(self, systems: list[Summary]) -> Iterator[Band]:
        closeness = np.array([match.closeness for match in self._matches])
        scored = [*(self._resampled[self._path(own)] for own in systems), self._lookup]
        for name, (lowest, limit) in BANDS.items():
            inside = (lowest <= closeness) & (closeness < limit)
            bleus = [own.bleu_of(inside) for own in scored]
            yield Band(name, lowest, int(inside.sum()), float(inside.mean()), bleus)

    def closest_twin(self) -> tuple[str, Match]:
        return max(zip(self.sources, self._matches, strict=True), key=lambda own: own[1].closeness)

    def losses(self, system: Summary, against: Summary) -> list[Loss]:
        """The lines on which it falls furthest behind, by chrF, which suits single sentences."""
        chrf, found = CHRF(), []
        both = (self._lines[self._path(own)] for own in (against, system))
        for source, reference, better, worse in zip(
            self.sources, self.references, *both, strict=True
        ):
            if better != worse:
                high, low = (chrf.sentence_score(own, [reference]).score for own in (better, worse))
                found.append((high - low, source, reference, better, worse))
        worst = sorted(found, reverse=True)[:SHOWN_LOSSES]
        return [Loss(*own[:3], *mark_differences(*own[3:])) for own in worst if own[0] > 0]

    def _path(self, system: Summary) -> str:
        return str(system["tests"][self.name]["translation"])


def mark_differences(first: str, second: str) -> tuple[Marked, Marked]:
    left, right = _TOKEN.findall(first), _TOKEN.findall(second)
    edits = SequenceMatcher(str.isspace, left, right, autojunk=False).get_opcodes()
    return (
        [
            ("".join(left[start:end]), kind != "equal")
            for kind, start, end, _, _ in edits
            if end > start
        ],
        [
            ("".join(right[start:end]), kind != "equal")
            for kind, _, _, start, end in edits
            if end > start
        ],
    )
