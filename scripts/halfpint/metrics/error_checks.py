"""Count translation errors that matter to a reader but cost little BLEU."""

from collections import Counter
from collections.abc import Iterator, Sequence

from halfpint.data.filters import word_count
from halfpint.text.numbers import find_numbers, keeps_numbers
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
    # A number that the reference spells out or converts may be missing from the hypothesis too.
    is_strict = keeps_numbers(source, reference)
    is_kept = keeps_numbers(source, hypothesis, allow_words=not is_strict)
    if not (is_kept or (find_numbers(reference) and keeps_numbers(reference, hypothesis))):
        yield "changed numbers"
    placeholders = Counter(span.text for span in find_markup(source))
    if any(hypothesis.count(text) < count for text, count in placeholders.items()):
        yield "lost placeholders"
    if has_repetition(hypothesis, source):
        yield "loops"
    reference_length = word_count(reference)
    if reference_length >= MIN_TRUNCATED_WORDS and word_count(hypothesis) < reference_length / 2:
        yield "truncations"
