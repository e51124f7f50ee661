"""Giving a model stand-ins for a sentence's spans, and putting the spans into what it wrote."""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from halfpint.text.sentences import Sentence
from halfpint.text.spans import LETTER, MARKUP, WORDLESS, Span, find_spans, runs_on, tag_partners

Place = tuple[int, int]  # In a translation: what a span replaces, which may be nothing.

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+(?:[.,]\d+)?")
_STARTS_WORD = re.compile(rf"{LETTER}|\d")
_ENDS_IN_WORD = re.compile(rf"(?:{LETTER}|\d)$")


class Mask(NamedTuple):
    """A sentence as the model gets it, and each span's stand-in there. That may be empty."""

    text: str
    stand_ins: list[Span]


class Draft(NamedTuple):
    """A translation of a mask, and where each stand-in is in it."""

    text: str
    places: list[Place | None]
    strays: list[Span]  # What looks like a stand-in, and is none.


def masked(sentence: Sentence, stand_ins: Sequence[str]) -> Mask:
    text, done, placed = "", 0, []
    for span, stand_in in zip(sentence.spans, stand_ins, strict=True):
        gap = sentence.text[done : span.start]
        text += gap.lstrip() if text[-1:] in " " else gap
        placed.append(Span(len(text), len(text) + len(stand_in), stand_in, span.kind))
        text, done = text + stand_in, span.end
    gap = sentence.text[done:]
    return Mask((text + (gap.lstrip() if text[-1:] in " " else gap)).rstrip(), placed)


def locate(mask: Mask, translation: str, unseen: Set[str]) -> Draft:
    """A number that is no stand-in is taken for one that is missing."""
    free, places = find_spans(translation, unseen), list[Place | None]()
    for stand_in in mask.stand_ins:
        found = next((span for span in free if _is_same(stand_in.text, span.text)), None)
        places.append(found and (found.start, found.end))
        if found:
            free.remove(found)
    for index, stand_in in enumerate(mask.stand_ins):
        garbled = next((span for span in free if span.kind == "number"), None)
        if garbled and stand_in.text[:1].isdigit() and not places[index]:
            places[index] = garbled.start, garbled.end
            free.remove(garbled)
    return Draft(translation, places, [span for span in free if span.kind not in ("name", "sign")])


def is_sound(sentence: Sentence, draft: Draft) -> bool:
    """Whether each span is there once, in an order that a program can take."""
    if draft.strays or None in draft.places:
        return False
    spans, partners, opened = sentence.spans, tag_partners(sentence.spans), list[int]()
    order = sorted(range(len(spans)), key=lambda index: draft.places[index] or ())
    for index in filter(partners.__contains__, order):
        if partners[index] > index:
            opened.append(index)
        elif not opened or opened.pop() != partners[index]:
            return False
    positional = [index for index in order if spans[index].is_positional]
    return positional == sorted(positional)


def restore(sentence: Sentence, draft: Draft) -> str:
    """Every span goes to its place, and the strays go. No two places overlap."""
    edits: list[tuple[Place, int]] = [((own.start, own.end), -1) for own in draft.strays]
    edits += [(place, index) for index, place in enumerate(draft.places) if place]
    edits.sort()
    following = [start for (start, _), _ in edits[1:]] + [len(draft.text)]
    text = draft.text[: edits[0][0][0]] if edits else draft.text
    for ((start, end), index), until in zip(edits, following, strict=False):
        rest = draft.text[end:until]
        if index < 0:
            text = (text.rstrip() if rest[:1] in ".,;:!? " else text) + rest
            continue
        span, written = sentence.spans[index], draft.text[start:end]
        if span.kind == "number" and _is_same(span.text, written):
            text += written + rest
        elif span.kind in WORDLESS:
            text = _with_mark(text, span, rest, sentence.text)
        else:
            text = _with_word(text, span, rest, sentence.text, inserted=start == end)
    return " ".join(text.split())


def without_markup(translation: str) -> str:
    """For a sentence that had none. A model that learned from markup can make some up."""
    strays = [span for span in find_spans(translation) if span.kind in MARKUP]
    return restore(Sentence("", []), Draft(translation, [], strays)) if strays else translation


def _is_same(stand_in: str, found: str) -> bool:
    # `1,000` is a thousand in one language and one in another, so the model may regroup it.
    regrouped = _GROUPED.fullmatch(stand_in) and _GROUPED.fullmatch(found)
    return stand_in == found or bool(
        regrouped and re.split("[.,]", stand_in) == re.split("[.,]", found)
    )


def _with_mark(before: str, span: Span, after: str, source: str) -> str:
    """A tag or a sign clings to a word on the side on which it did in the source."""
    left, right = source[span.start - 1 : span.start], source[span.end : span.end + 1]
    if left not in " " and (right in " " or not right.isalnum() or _closes(span)):
        before, after = (
            before.rstrip(),
            " " * (before.endswith(" ") and after[:1].isalnum()) + after,
        )
    elif right not in " " and not _closes(span):
        before, after = before + " " * (after.startswith(" ") and bool(before)), after.lstrip()
    if left == " " and _ENDS_IN_WORD.search(before[-1:]):
        before += " "
    return before + span.text + " " * (right == " " and bool(_STARTS_WORD.match(after))) + after


def _closes(span: Span) -> bool:
    return span.text.startswith(("</", "[/"))


def _with_word(before: str, span: Span, after: str, source: str, *, inserted: bool) -> str:
    """It runs into no neighbour, unless it had a prefix or a suffix in the source too."""
    left, right = source[span.start - 1 : span.start], source[span.end : span.end + 1]
    prefixed = left.isalpha() and before[-1:].isalpha() and not inserted
    suffixed = right.isalpha() and after[:1].isalpha() and not inserted
    if not prefixed and (
        _ENDS_IN_WORD.search(before[-1:]) or (before[-1:] in ".,%$}" and before[-1:] != left)
    ):
        before += " "
    if span.kind == "link" and not right and after == ".":  # It might be copied with the link.
        after = ""
    if (not suffixed and _STARTS_WORD.match(after)) or runs_on(span, after[:8]):
        after = f" {after}"
    return before + span.text + after
