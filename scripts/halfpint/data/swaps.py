"""Noticing a corpus whose sides are the wrong way round, where the scripts give it away."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from halfpint.data.filters import Record

SAMPLE_PAIRS = 500
_WRITTEN_WITH_HAN = {"HIRAGANA": "CJK", "KATAKANA": "CJK"}


class SwapDetector:
    def __init__(self) -> None:
        self._samples: list[tuple[str, list[Record]]] = []

    def watch(self, corpus: str, pairs: Iterable[Record]) -> Iterator[Record]:
        sample: list[Record] = []
        self._samples.append((corpus, sample))
        for pair in pairs:
            if len(sample) < SAMPLE_PAIRS:
                sample.append(pair)
            yield pair

    def warnings(self) -> Iterator[str]:
        """Most corpora are taken to be right; in a tie, the one watched first."""
        scripts = [
            (corpus, tuple(map(_main_script, zip(*sample, strict=True))))
            for corpus, sample in self._samples
            if sample
        ]
        for usual, _ in Counter(pair for _, pair in scripts).most_common(1):
            example = next(corpus for corpus, pair in scripts if pair == usual)
            for corpus, pair in scripts:
                if pair != usual and pair == usual[::-1]:
                    yield (
                        f"{corpus} may have source and target swapped: it goes from {pair[0]} to "
                        f"{pair[1]} script, and {example} goes the other way."
                    )


def _main_script(lines: Iterable[str]) -> str:
    scripts: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, "".join(lines))).items():
        script = unicodedata.name(letter, "UNNAMED").split()[0]
        scripts[_WRITTEN_WITH_HAN.get(script, script)] += count
    return max(scripts, key=scripts.__getitem__, default="no")
