"""Giving a model stand-ins for a sentence's spans, and finding them in what it wrote."""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from halfpint.text.numbers import is_garbled, is_rewritten, numbers_in
from halfpint.text.sentences import Sentence
from halfpint.text.spans import MARKUP, Span, find_spans, tag_partners

Place = tuple[int, int]  # In a translation: what a span replaces, which may be nothing.

MAX_RANGE_GAP = 8  # Characters between the two numbers of `3 to 4`.

_PERCENTAGE = re.compile(r"%\d+")  # Qt's placeholder, and Turkish for 50%.


class Mask(NamedTuple):
    """A sentence as the model gets it, and each span's stand-in there. That may be empty."""

    sentence: Sentence
    text: str
    stand_ins: list[Span]


class Draft(NamedTuple):
    """A translation of a mask, and where each stand-in is in it."""

    text: str
    places: list[Place | None]
    strays: list[Span]  # What looks like a stand-in, and is none.
    rewritten: Set[int] = frozenset()  # The spans that stay as the model wrote them.


def masked(sentence: Sentence, stand_ins: Sequence[str]) -> Mask:
    text, placed = "", []
    *gaps, rest = sentence.gaps
    for gap, span, stand_in in zip(gaps, sentence.spans, stand_ins, strict=True):
        text = _extended(text, gap)
        placed.append(Span(len(text), len(text) + len(stand_in), stand_in, span.kind))
        text += stand_in
    return Mask(sentence, _extended(text, rest).rstrip(), placed)


def locate(mask: Mask, translation: str, unseen: Set[str]) -> Draft:
    free, places = find_spans(translation, unseen), list[Place | None]()
    for stand_in in mask.stand_ins:
        found = next((span for span in free if span.text == stand_in.text), None)
        places.append(found and (found.start, found.end))
        if found:
            free.remove(found)
    if not free:
        return Draft(translation, places, [])

    has_percentages = any(_PERCENTAGE.fullmatch(span.text) for span in mask.sentence.spans)
    markup = [span for span in free if is_markup(span) or (has_percentages and span.kind in MARKUP)]
    numbers = [
        Span(*number.span(), number[0], "number").moved(span.start)
        for span in free
        if span not in markup and span.kind != "name"
        for number in numbers_in(span.text)
    ]
    lost = [
        index
        for index, own in enumerate(mask.stand_ins)
        if own.kind == "number"
        and own.text == mask.sentence.spans[index].text
        and not places[index]
    ]
    rewritten = set()
    for index in lost:
        if run := _rewriting(mask.stand_ins[index].text, numbers, translation):
            places[index] = run[0].start, run[-1].end
            numbers = [number for number in numbers if number not in run]
            rewritten.add(index)
    match [index for index in lost if index not in rewritten], numbers:
        case [index], [copy] if is_garbled(
            mask.stand_ins[index].text, copy.text, translation[copy.end :]
        ):
            whole = next(span for span in free if span.start <= copy.start < span.end)
            alone = len(numbers_in(whole.text)) == 1
            places[index], numbers = whole[:2] if alone else copy[:2], []
    return Draft(translation, places, markup + numbers, rewritten)


def is_markup(span: Span) -> bool:
    return span.kind in MARKUP and not _PERCENTAGE.fullmatch(span.text)


def is_sound(mask: Mask, draft: Draft) -> bool:
    """Whether each span is there once, in an order that a program can take."""
    if draft.strays or None in draft.places:
        return False
    spans, opened = mask.sentence.spans, list[int]()
    partners = tag_partners(spans)
    order = sorted(range(len(spans)), key=lambda index: draft.places[index] or ())
    for index in filter(partners.__contains__, order):
        if partners[index] > index:
            opened.append(index)
        elif not opened or opened.pop() != partners[index]:
            return False
    positional = [index for index in order if spans[index].is_positional]
    return positional == sorted(positional)


def _extended(text: str, gap: str) -> str:
    return text + (gap.lstrip() if text[-1:] in ("", " ") else gap)


def _rewriting(number: str, written: list[Span], translation: str) -> list[Span]:
    count = len(numbers_in(number))
    for first in range(len(written) - count + 1):
        run = written[first : first + count]
        text, following = translation[run[0].start : run[-1].end], translation[run[-1].end :]
        between = len(text) - sum(len(own.text) for own in run)
        if (
            between <= MAX_RANGE_GAP
            and not find_markup(text)
            and is_rewritten(number, text, following)
        ):
            return run
    return []


def find_markup(text: str) -> list[Span]:
    return list(filter(is_markup, find_spans(text)))
