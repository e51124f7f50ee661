"""Faults that cost a translation little BLEU, and its reader much."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from halfpint.data.filters import word_count
from halfpint.text.loops import has_loop
from halfpint.text.masking import find_markup

ERROR_TYPES = ("changed numbers", "lost placeholders", "loops", "truncations")
MIN_TRUNCATED_WORDS = 6


def count_errors(
    sources: Sequence[str], references: Sequence[str], translations: Sequence[str]
) -> dict[str, int]:
    """How many lines have each."""
    lines = zip(sources, references, translations, strict=True)
    found = Counter(fault for line in lines for fault in _faults(*line))
    return {fault: found[fault] for fault in ERROR_TYPES}


def _faults(source: str, reference: str, translation: str) -> Iterator[str]:
    if Counter(re.findall(r"\d+", source)) - Counter(re.findall(r"\d+", translation)):
        yield "changed numbers"
    wanted = Counter(span.text for span in find_markup(source))
    if any(translation.count(text) < times for text, times in wanted.items()):
        yield "lost placeholders"
    if has_loop(translation, source):
        yield "loops"
    words = word_count(reference)
    if words >= MIN_TRUNCATED_WORDS and word_count(translation) < words / 2:
        yield "truncations"
