"""Decide which of a teacher's translations are unfit to train on."""

import re

from halfpint.data.filters import is_copy, length_ratio, word_count
from halfpint.text.masking import mask_spans
from halfpint.text.numbers import keeps_numbers
from halfpint.text.repetition import has_repetition
from halfpint.text.sentences import Sentence
from halfpint.text.spans import MARKUP, find_spans
from halfpint.text.unmasking import locate_masks

# By their keys in the counts, with what the report calls them.
DROP_REASONS = {
    "empty": "empty",
    "copy": "a copy of the source",
    "unknown_token": "a character that the teacher cannot write",
    "looping": "a loop",
    "lost_span": "a lost or invented tag, placeholder or number",
    "max_ratio": "far longer or shorter than the source",
    "in_valid_or_test": "a sentence of the validation or test sets",
}
UNKNOWN_TOKENS = ("<unk>", "<UNK>", "[UNK]", "⁇")
_LOOP_BEFORE_CHECKS = re.compile(r"(.{6,80}?)\1\1")


def drop_reason(
    source: str, translation: str, max_ratio: float | None, *, drop_copies: bool = True
) -> str | None:
    """Return why a translation is unfit to train on, or None if it is fit."""
    if not translation:
        return "empty"
    if drop_copies and is_copy(source, translation):
        return "copy"
    if has_unknown_token(translation, source):
        return "unknown_token"
    if has_repetition(translation, source):
        return "looping"
    if not keeps_spans(source, translation):
        return "lost_span"
    return "max_ratio" if _exceeds_ratio(source, translation, max_ratio) else None


def drop_reason_before_checks(source: str, translation: str, max_ratio: float | None) -> str | None:
    """Filter as the release that made a translation did, so that an upgrade retrains nothing."""
    if not translation:
        return "empty"
    if _LOOP_BEFORE_CHECKS.search(f"{translation} ") and not _LOOP_BEFORE_CHECKS.search(
        f"{source} "
    ):
        return "looping"
    return "max_ratio" if _exceeds_ratio(source, translation, max_ratio) else None


def has_unknown_token(translation: str, source: str) -> bool:
    return any(token in translation and token not in source for token in UNKNOWN_TOKENS)


def keeps_spans(source: str, translation: str) -> bool:
    """Return whether the translation has the source's spans, and no markup of its own."""
    spans = [span for span in find_spans(source) if not span.may_be_percentage]
    masked = mask_spans(Sentence(source, spans), [span.text for span in spans])
    found = locate_masks(masked, translation, frozenset())
    if any(span.kind in MARKUP and span.text not in source for span in found.spurious):
        return False
    for span, offsets in zip(spans, found.ranges, strict=True):
        if span.kind != "number" and not (offsets and translation[slice(*offsets)] == span.text):
            return False
    return not spans or keeps_numbers(source, translation, allow_words=True)


def _exceeds_ratio(source: str, translation: str, max_ratio: float | None) -> bool:
    ratio = length_ratio([word_count(source), word_count(translation)])
    return bool(max_ratio and ratio > max_ratio)
