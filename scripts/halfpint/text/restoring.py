"""Putting a sentence's spans into its translation, with the right spaces around them."""

import re
import unicodedata

from halfpint.text.masking import Draft, find_markup
from halfpint.text.sentences import Sentence
from halfpint.text.spans import UNSPACED, WORDLESS, Span, runs_on

STRAY = -1

_UNSPACED = re.compile(f"[{UNSPACED}]")
_PARTICLE = re.compile("[가-힣]")  # Korean sets them right after any word.


def restore(sentence: Sentence, draft: Draft) -> str:
    """Every span goes to its place, and the strays go. No two places overlap."""
    edits = sorted(
        [((own.start, own.end), STRAY) for own in draft.strays]
        + [(place, index) for index, place in enumerate(draft.places) if place]
    )
    starts = [*(start for (start, _), _ in edits), len(draft.text)]
    text = draft.text[: starts[0]]
    for ((start, end), index), until in zip(edits, starts[1:], strict=True):
        rest = draft.text[end:until]
        if index == STRAY:
            text = (text.rstrip() if rest.startswith(tuple(".,;:!?")) else text) + rest
        elif index in draft.rewritten:
            text += draft.text[start:until]
        elif (span := sentence.spans[index]).kind in WORDLESS:
            text = _with_mark(text, span, rest, sentence.text)
        else:
            text = _with_word(text, span, rest, sentence.text, inserted=start == end)
    return " ".join(text.split())


def without_markup(translation: str) -> str:
    """For a sentence that had none. A model that learned from markup can make some up."""
    if not (strays := find_markup(translation)):
        return translation
    return restore(Sentence("", []), Draft(translation, [], strays))


def _with_mark(before: str, span: Span, after: str, source: str) -> str:
    """A tag or a sign clings to a word on the side on which it did in the source."""
    left, right = _neighbours(span, source)
    closes = span.text.startswith(("</", "[/"))
    if left.strip() and (closes or not right.isalnum()):
        if before.endswith(" ") and after[:1].isalnum():
            after = f" {after}"
        before = before.rstrip()
    elif right.strip() and not closes:
        if after.startswith(" "):
            before += " "
        after = after.lstrip()
    if left == " " and _is_in_word(before[-1:]):
        before += " "
    if right == " " and _starts_word(after):
        after = f" {after}"
    return before + span.text + after


def _with_word(before: str, span: Span, after: str, source: str, *, inserted: bool) -> str:
    """It runs into no neighbour, unless it had a prefix or a suffix in the source too."""
    (left, right), last = _neighbours(span, source), before[-1:]
    prefixed = not inserted and left.isalpha() and last.isalpha()
    suffixed = not inserted and right.isalpha() and after[:1].isalpha()
    after_a_sign = last != left and last in tuple(".,%$}")
    after_a_span = inserted and left == " " and last in tuple("\"'”’»)]/")
    if (_is_in_word(last) and not prefixed) or after_a_sign or after_a_span:
        before += " "
    if span.kind == "link" and not right and after == ".":  # It might be copied with the link.
        after = ""
    if (_starts_word(after) and not suffixed) or runs_on(span, after[:8]):
        after = f" {after}"
    return before + span.text + after


def _neighbours(span: Span, source: str) -> tuple[str, str]:
    return source[span.start - 1 : span.start], source[span.end : span.end + 1]


def _is_in_word(character: str) -> bool:
    spaced = character and not _UNSPACED.match(character)
    return bool(spaced) and unicodedata.category(character)[0] in "LMN"


def _starts_word(text: str) -> bool:
    return _is_in_word(text[:1]) and not _PARTICLE.match(text)
