"""Detect a corpus whose source and target are swapped, if the two use different scripts."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from halfpint.config.data import Languages
from halfpint.data.filters import Record
from halfpint.utils.languages import script_of

SAMPLE_PAIRS = 500
# Maps an ISO 15924 script code to the first word of its letters' Unicode names.
_SCRIPTS = {
    **{"Latn": "LATIN", "Cyrl": "CYRILLIC", "Grek": "GREEK", "Arab": "ARABIC", "Hebr": "HEBREW"},
    **{"Deva": "DEVANAGARI", "Thai": "THAI", "Kore": "HANGUL"},
    **dict.fromkeys(("Hans", "Hant", "Jpan"), "CJK"),
}
MULTI_SCRIPT = ("und", "sr", "bs", "az", "kk", "uz", "ku", "mn", "pa")  # Unless a code names one.


class SwapDetector:
    """A `SwapDetector` compares the scripts of each corpus's first pairs with the expected ones."""

    def __init__(self, languages: Languages | None = None) -> None:
        self._expected = tuple(_SCRIPTS.get(script_of(code) or "") for _, code in languages or ())
        self._observed: list[tuple[str, tuple[str, ...]]] = []

    def observe(self, corpus: str, pairs: Iterator[Record]) -> Iterator[Record]:
        """Record the main script of each side, and return all the pairs, unchanged."""
        if sample := list(islice(pairs, SAMPLE_PAIRS)):
            self._observed.append((corpus, tuple(map(main_script, zip(*sample, strict=True)))))
        return chain(sample, pairs)

    def warnings(self) -> Iterator[str]:
        """Yield a warning for each corpus that goes against `languages`, or else the majority."""
        expected, evidence = self._expected, "`languages` go"
        if len(set(expected) - {None}) != 2 and self._observed:
            expected = Counter(scripts for _, scripts in self._observed).most_common(1)[0][0]
            example = next(corpus for corpus, scripts in self._observed if scripts == expected)
            evidence = f"{example} goes"
        for corpus, scripts in self._observed:
            if scripts != expected and scripts == expected[::-1]:
                yield (
                    f"{corpus} may have source and target swapped: it goes from {scripts[0]} to "
                    f"{scripts[1]} script, and {evidence} the other way."
                )


def unexpected_script(lines: Iterable[str], language: str) -> str | None:
    """Return the lines' main script, if the language is known to be written in another."""
    expected, script = (
        _SCRIPTS.get(script_of(language) or ""),
        main_script(islice(lines, SAMPLE_PAIRS)),
    )
    is_other = expected and language not in MULTI_SCRIPT and script not in (expected, "no")
    return script.title() if is_other else None


def main_script(lines: Iterable[str]) -> str:
    scripts: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, "".join(lines))).items():
        script = unicodedata.name(letter, "UNNAMED").split()[0]
        scripts["CJK" if script in ("HIRAGANA", "KATAKANA") else script] += count
    return max(scripts, key=scripts.__getitem__, default="no")
