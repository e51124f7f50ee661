"""Mask a sentence's spans for the model, in several ways that are tried until one works.

A span is text that must be copied unchanged, and its mask is what the model sees in its place.
A masking chooses a mask for each span. `Send <b>%s</b> 2 of 417 files.` is tried as:

    Send <b>%s</b> 2 of 417 files.    unchanged, for a model that can copy
    Send ⟦0⟧⟦1⟧⟦2⟧ 2 of 417 files.    with the vocabulary's placeholder pieces
    Send ⟦0⟧⟦1⟧⟦2⟧ 2 of ⟦3⟧ files.    with placeholder pieces for long numbers too
    Send 2 of files.                  with empty masks: `span_alignment` reinserts the spans

`unmasking` checks each. A model with guided alignment gets a single masking instead, as its
attention shows where any span belongs.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import PLACEHOLDERS, Vocabulary
from halfpint.text.inline_terms import annotate, can_inline
from halfpint.text.sentences import Sentence
from halfpint.text.spans import NON_WORD, UNSPACED, Span

MAX_MASK_CHARACTERS = 300  # For all of a sentence's masks together. No model copies more.
# A span of few tokens is common in the corpus, and one of many is beyond a small model's copying.
MAX_COMMON_TOKENS, MAX_COPIED_TOKENS = 3, 12
BRACKET_PAIRS = ('""', "''", "`'", "``", "“”", "‘’", "„“", "«»", "»«", "()", "[]", "<>")

_UNSPACED = re.compile(f"[{UNSPACED}]")


class MaskedSentence(NamedTuple):
    """A `MaskedSentence` is one masking: the model's input `text`, with `masks[i]` for span `i`."""

    sentence: Sentence
    text: str
    masks: list[Span]


def mask_spans(sentence: Sentence, mask_texts: Sequence[str]) -> MaskedSentence:
    """Replace each span with its mask. An empty mask leaves no double space behind."""
    text, masks = sentence.gaps[0].lstrip(), []
    for span, mask, gap in zip(sentence.spans, mask_texts, sentence.gaps[1:], strict=True):
        masks.append(Span(len(text), len(text) + len(mask), mask, span.kind))
        is_between_words = text[-1:].isalpha() and gap[:1].isalpha() and span.kind != "tag"
        text += mask or (" " if is_between_words and not _UNSPACED.match(gap) else "")
        text += gap.lstrip() if text[-1:] in ("", " ") else gap
    return MaskedSentence(sentence, text.rstrip(), masks)


def candidate_maskings(
    sentence: Sentence, vocabulary: Vocabulary, *, inline_terms: bool = False
) -> list[MaskedSentence]:
    """Return the distinct maskings to try, in order. The last one works with any model."""

    def with_placeholders(keep: Callable[[Span], bool]) -> tuple[str, ...]:
        pieces = iter(PLACEHOLDERS)
        return tuple(span.text if keep(span) else next(pieces, "") for span in sentence.spans)

    candidates = [tuple(span.text for span in sentence.spans)]
    if inline_terms:
        candidates.insert(0, tuple(_inline(span) or span.text for span in sentence.spans))
    if vocabulary.has_placeholders:
        candidates.append(with_placeholders(keep=lambda span: span.kind == "number"))
        candidates.append(with_placeholders(keep=_is_small_number))
    # Text that a model cannot copy derails it, so the fallback leaves the spans out.
    widened = _widen_spans_to_brackets(sentence)
    # A term stays, so that the model writes something for it, which the target term then replaces.
    fallback = tuple(
        span.text if span.target or _is_small_number(span) else "" for span in widened.spans
    )
    has_terms = any(span.target for span in sentence.spans)  # Those may be right as they are.
    maskings = [
        mask_spans(sentence, masks)
        for masks in dict.fromkeys(candidates)
        if (masks != fallback or has_terms)
        and all(masks)
        and sum(map(len, masks)) <= MAX_MASK_CHARACTERS
    ]
    return [*maskings, mask_spans(widened, fallback)]


def single_masking(sentence: Sentence, model: ModelFile, *, inline_terms: bool) -> MaskedSentence:
    """Return the masking that is likeliest to suit a model, going by what it was trained on."""
    vocabulary, pieces = model.vocabulary, iter(PLACEHOLDERS if model.placeholders else ())

    def choose_mask(span: Span) -> str:
        if span.target == span.text:  # It is a name.
            return next(pieces, span.text)
        if span.target:
            return (inline_terms and _inline(span)) or span.text
        if span.kind in NON_WORD:
            return ""
        ids = vocabulary.encode(span.text)
        tokens = len(ids) if vocabulary.all_known(ids) else math.inf
        if tokens <= MAX_COPIED_TOKENS and span.kind == "number":  # The model may reformat it.
            return span.text
        if tokens <= MAX_COMMON_TOKENS and span.kind != "piece":
            return span.text
        return next(pieces, span.text if tokens <= MAX_COPIED_TOKENS else "")

    masks = list(map(choose_mask, sentence.spans))
    if all(mask or span.kind in NON_WORD for span, mask in zip(sentence.spans, masks, strict=True)):
        return mask_spans(sentence, masks)
    widened = _widen_spans_to_brackets(sentence).spans
    spans = [a if mask else b for a, b, mask in zip(sentence.spans, widened, masks, strict=True)]
    return mask_spans(sentence._replace(spans=spans), masks)


def _inline(span: Span) -> str:
    """Return a term with its translation inline, or nothing for any other span, and for a name."""
    return annotate(span.text, span.target) if can_inline(span.text, span.target) else ""


def _is_small_number(span: Span) -> bool:
    """Return whether a span is one or two digits, which shape the grammar and so stay visible."""
    return span.text.isdigit() and len(span.text) <= 2


def _widen_spans_to_brackets(sentence: Sentence) -> Sentence:
    """Extend each span over quotes or brackets that hold nothing else, as in `"%s"`."""
    gaps, spans = sentence.gaps, list[Span]()
    for span, before, after in zip(sentence.spans, gaps, gaps[1:], strict=False):
        start = span.start - (len(before) - len(before.rstrip())) - 1
        end = span.end + (len(after) - len(after.lstrip())) + 1
        is_enclosed = before.rstrip()[-1:] + after.lstrip()[:1] in BRACKET_PAIRS
        if (
            is_enclosed
            and span.kind not in (*NON_WORD, "term")
            and (not spans or spans[-1].end <= start)
        ):
            span = Span(start, end, sentence.text[start:end], span.kind)
        spans.append(span)
    return sentence._replace(spans=spans)
