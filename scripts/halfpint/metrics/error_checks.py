"""Count translation errors that matter to a reader but cost little BLEU."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from halfpint.data.filters import word_count
from halfpint.text.repetition import has_repetition
from halfpint.text.spans import find_markup

ERROR_TYPES = ("changed numbers", "lost placeholders", "loops", "truncations")
MIN_TRUNCATED_WORDS = 6  # A shorter reference is not checked for truncation.


def count_errors(
    sources: Sequence[str], references: Sequence[str], hypotheses: Sequence[str]
) -> dict[str, int]:
    """Return the number of hypotheses that have each type of error."""
    lines = zip(sources, references, hypotheses, strict=True)
    counts = Counter(error for line in lines for error in _find_errors(*line))
    return {error: counts[error] for error in ERROR_TYPES}


def _find_errors(source: str, reference: str, hypothesis: str) -> Iterator[str]:
    if Counter(re.findall(r"\d+", source)) - Counter(re.findall(r"\d+", hypothesis)):
        yield "changed numbers"
    placeholders = Counter(span.text for span in find_markup(source))
    if any(hypothesis.count(text) < count for text, count in placeholders.items()):
        yield "lost placeholders"
    if has_repetition(hypothesis, source):
        yield "loops"
    reference_length = word_count(reference)
    if reference_length >= MIN_TRUNCATED_WORDS and word_count(hypothesis) < reference_length / 2:
        yield "truncations"
