"""Find the words of the references that a system most often fails to write."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from halfpint.text.spans import UNSPACED

MIN_MISSES = 2
MAX_WORDS = 12

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+")


class MissedWord(NamedTuple):
    word: str
    occurrences: int  # In the references.
    misses: int
    substitute: str | None  # What the system most often has in its place.


def most_missed_words(references: Sequence[str], hypotheses: Sequence[str]) -> list[MissedWord]:
    """Return the words that are missed most, beyond the system's usual rate of misses.

    By plain counts, the list would always be the language's articles.
    """
    occurrences, misses = Counter[str](), Counter[str]()
    substitutes: dict[str, Counter[str]] = defaultdict(Counter)
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        expected, written = _WORD.findall(reference), _WORD.findall(hypothesis)
        missing = Counter(expected) - Counter(written)
        occurrences.update(expected)
        misses.update(missing)
        for _, i, j, k, m in SequenceMatcher(None, expected, written, False).get_opcodes():
            for word, other in (
                zip(expected[i:j], written[k:m], strict=True) if j - i == m - k else ()
            ):
                if word != other and word in missing:
                    substitutes[word][other] += 1
    miss_rate = misses.total() / max(1, occurrences.total())
    excess = {word: count - miss_rate * occurrences[word] for word, count in misses.items()}
    ranked = sorted(misses, key=lambda word: (-excess[word], word))
    return [
        MissedWord(word, occurrences[word], misses[word], _commonest(substitutes[word]))
        for word in ranked
        if misses[word] >= MIN_MISSES and excess[word] >= 0
    ][:MAX_WORDS]


def _commonest(counts: Counter[str]) -> str | None:
    return counts.most_common(1)[0][0] if counts else None
