"""Noticing a corpus whose sides are the wrong way round, where the scripts give it away."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from halfpint.config.data import Languages
from halfpint.data.filters import Record
from halfpint.utils.languages import script_of

SAMPLE_PAIRS = 500
# How Unicode's names of letters begin, by the script's code.
_SCRIPTS = {
    **{"Latn": "LATIN", "Cyrl": "CYRILLIC", "Grek": "GREEK", "Arab": "ARABIC", "Hebr": "HEBREW"},
    **{"Deva": "DEVANAGARI", "Thai": "THAI", "Kore": "HANGUL"},
    **dict.fromkeys(("Hans", "Hant", "Jpan"), "CJK"),
}
_WRITTEN_WITH_HAN = {"HIRAGANA": "CJK", "KATAKANA": "CJK"}


class SwapDetector:
    def __init__(self, languages: Languages | None = None) -> None:
        self._expected = tuple(_SCRIPTS.get(script_of(code) or "") for _, code in languages or ())
        self._samples: list[tuple[str, list[Record]]] = []

    def watch(self, corpus: str, pairs: Iterable[Record]) -> Iterator[Record]:
        sample: list[Record] = []
        self._samples.append((corpus, sample))
        for pair in pairs:
            if len(sample) < SAMPLE_PAIRS:
                sample.append(pair)
            yield pair

    def warnings(self) -> Iterator[str]:
        """The languages say which way is right. Or else most corpora, or the first, are."""
        scripts = [
            (corpus, tuple(map(_main_script, zip(*sample, strict=True))))
            for corpus, sample in self._samples
            if sample
        ]
        if len(set(self._expected) - {None}) == 2:
            for corpus, pair in scripts:
                if pair == self._expected[::-1]:
                    yield (
                        f"{corpus} may have source and target swapped: it goes from {pair[0]} to "
                        f"{pair[1]} script, and `languages` go the other way."
                    )
            return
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
