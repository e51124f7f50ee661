"""Find the masks in a hypothesis, check them, and put the source's spans in their place.

A span is text that must be copied unchanged, and its mask is what the model saw in its place.
`Send %s to <b>Ann</b>.` may be masked as `Send ⟦0⟧ to ⟦1⟧Ann⟦2⟧.`, and translated as
`⟦0⟧ an ⟦1⟧ Ann ⟦2⟧ senden.` `locate_masks` finds the three pieces, `is_valid` accepts their
order, and `restore_spans` returns `%s an <b>Ann</b> senden.`, with the spaces fixed.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from halfpint.text.inline_terms import TERM_START, Endings, inflected_pattern, remove_marks
from halfpint.text.masking import MaskedSentence
from halfpint.text.numbers import find_numbers, is_garbled, is_reformatted
from halfpint.text.sentences import Sentence
from halfpint.text.spans import MARKUP, NON_WORD, UNSPACED, Span, find_markup, find_spans, pair_tags

Range = tuple[int, int]  # Start and end offsets in a text. An empty range is an insertion point.

MAX_NUMBER_GAP = 8  # Characters between the two numbers of `3 to 4`.
_LOOKAHEAD_CHARACTERS = 8  # Enough to tell whether the text after a span would extend it.
_DELETE = -1  # In an edit, this replaces the index of a span.
_UNSPACED = re.compile(f"[{UNSPACED}]")
_CLOSING_TAGS = re.compile(r"(?:</[\w:.-]++>)++\Z")
_HANGUL = re.compile("[가-힣]")  # Korean attaches its particles to any word.


class LocatedHypothesis(NamedTuple):
    """A `LocatedHypothesis` is a hypothesis with the place of each source span in it."""

    text: str
    ranges: list[Range | None]  # One per source span. It is None if the mask is missing.
    spurious: list[Span]  # Markup and numbers in `text` that match no source span.
    reformatted: Set[int] = frozenset()  # The numbers and terms that stay as the model wrote them.
    ranks: Sequence[int] = ()  # Orders the spans that have one range. By default their index does.


def locate_masks(
    masked: MaskedSentence, hypothesis: str, oov: Set[str], endings: Endings = ()
) -> LocatedHypothesis:
    """Match each mask to its exact copy, or a number to a reformatted or garbled copy.

    `oov` holds the out-of-vocabulary characters by which the sentence's spans were found.
    `endings` are those that an inline term may take.
    """
    unmatched = find_spans(hypothesis, oov)
    term_ranges = _locate_terms(masked, hypothesis, unmatched, endings)
    ranges = [
        term_ranges[index] if index in term_ranges else _pop_exact_copy(mask, unmatched)
        for index, mask in enumerate(masked.masks)
    ]
    reformatted = {index for index, offsets in term_ranges.items() if offsets}
    if not unmatched:
        return LocatedHypothesis(hypothesis, ranges, [], reformatted)
    markup, numbers = _split_markup_and_numbers(unmatched, masked.sentence)

    missing = []
    for index, (span, mask) in enumerate(zip(masked.sentence.spans, masked.masks, strict=True)):
        if span.kind == "number" and mask.text == span.text and not ranges[index]:
            ranges[index] = _pop_reformatted_copy(span.text, numbers, hypothesis)
            if ranges[index]:
                reformatted.add(index)
            else:
                missing.append(index)
        elif span.kind == "name" and mask.text[:1].isdecimal() and not ranges[index]:
            number = mask._replace(text=find_numbers(mask.text)[0][0])  # It has lost its unit.
            ranges[index] = _pop_exact_copy(number, numbers)

    if len(missing) == len(numbers) == 1:  # With more, a garbled copy would be ambiguous.
        index, copy = missing[0], numbers[0]
        if is_garbled(masked.masks[index].text, copy.text, hypothesis[copy.end :]):
            outer = next(span for span in unmatched if span.start <= copy.start < span.end)
            # If the copy is all of its span's digits, a minus sign or a unit is replaced with it.
            ranges[index] = outer.range if len(find_numbers(outer.text)) == 1 else copy.range
            numbers = []
    return LocatedHypothesis(hypothesis, ranges, markup + numbers, reformatted)


def with_surplus_names(masked: MaskedSentence, located: LocatedHypothesis) -> LocatedHypothesis:
    """Count as spurious each further copy of a name, as the second `-r` of `-r -r`."""
    names = {mask.text for mask in masked.masks if mask.kind == "name"}
    if all(located.text.count(name) < 2 for name in names if name):
        return located
    claimed = [*filter(None, located.ranges), *(span.range for span in located.spurious)]
    surplus = [
        span
        for span in find_spans(located.text)
        if span.text in names and not any(a < span.end and span.start < b for a, b in claimed)
    ]
    return located._replace(spurious=located.spurious + surplus)


def is_valid(sentence: Sentence, located: LocatedHypothesis) -> bool:
    """Return whether each span occurs once, tags nest, and `%s` and `%d` keep their order."""
    if located.spurious or None in located.ranges:
        return False
    partners = pair_tags(sentence.spans)
    open_tags: list[int] = []
    order = sorted(range(len(sentence.spans)), key=lambda index: located.ranges[index] or ())
    for index in filter(partners.__contains__, order):
        if partners[index] > index:
            open_tags.append(index)
        elif not open_tags or open_tags.pop() != partners[index]:
            return False
    positional = [index for index in order if sentence.spans[index].is_positional]
    return positional == sorted(positional)


def restore_spans(sentence: Sentence, located: LocatedHypothesis) -> str:
    """Write each source span over its range, and delete spurious spans. No ranges may overlap."""
    edits = [(span.range, _DELETE) for span in located.spurious]
    edits += [(offsets, index) for index, offsets in enumerate(located.ranges) if offsets]
    ranks = located.ranks or range(len(located.ranges))
    edits.sort(key=lambda edit: (edit[0], _DELETE if edit[1] == _DELETE else ranks[edit[1]]))
    starts = [*(start for (start, _), _ in edits), len(located.text)]
    text = located.text[: starts[0]]
    for ((start, end), index), next_start in zip(edits, starts[1:], strict=True):
        after = located.text[end:next_start]
        if index == _DELETE:
            text = (text.rstrip() if after.startswith(tuple(".,;:!?")) else text) + after
        elif index in located.reformatted:
            follows_insertion = sentence.spans[index].target and _is_word_character(text[-1:])
            text += " " * bool(follows_insertion) + located.text[start:next_start]
        elif (span := sentence.spans[index]).kind in NON_WORD:
            text = _join_non_word(text, span, after, sentence.text)
        else:
            text = _join_word(text, span, after, sentence.text, is_inserted=start == end)
    return " ".join(remove_marks(text).split())  # A model that writes nothing returns its input.


def _locate_terms(
    masked: MaskedSentence, hypothesis: str, candidates: list[Span], endings: Endings
) -> dict[int, Range | None]:
    """Find the target of each term that the model saw, and remove the candidates that it covers."""
    ranges: dict[int, Range | None] = {}
    for index, (span, mask) in enumerate(zip(masked.sentence.spans, masked.masks, strict=True)):
        is_inline = mask.text.startswith(TERM_START)
        if not (span.target and (is_inline or mask.text == span.text)):
            continue
        ranges[index] = None
        for start, end in _occurrences(span.target, hypothesis, endings if is_inline else None):
            edges = hypothesis[start - 1 : start], hypothesis[end : end + 1]
            covered = [other for other in candidates if other.start < end and start < other.end]
            is_free = all(
                end <= taken[0] or taken[1] <= start for taken in ranges.values() if taken
            )
            is_whole = all(start <= other.start and other.end <= end for other in covered)
            if is_free and is_whole and not any(map(_is_word_character, edges)):
                ranges[index] = start, end
                candidates[:] = [other for other in candidates if other not in covered]
                break
    return ranges


def _occurrences(term: str, text: str, endings: Endings | None) -> Iterator[Range]:
    """Yield the ranges of a term's exact copies, and then of those with one of the endings."""
    start = -1
    while (start := text.find(term, start + 1)) >= 0:
        yield start, start + len(term)
    if endings is not None:
        pattern = inflected_pattern(term, endings)
        yield from (match.span() for match in pattern.finditer(text))
        if match := pattern.match(text[:1].lower()[:1] + text[1:]):  # It starts the sentence.
            yield match.span()


def _pop_exact_copy(mask: Span, candidates: list[Span]) -> Range | None:
    """Remove the first candidate that has the mask's text, and return its range."""
    texts = [span.text for span in candidates]
    return candidates.pop(texts.index(mask.text)).range if mask.text in texts else None


def _split_markup_and_numbers(spans: list[Span], source: Sentence) -> tuple[list[Span], list[Span]]:
    """Return the markup among a hypothesis's spans, and each single number in the others."""
    percent_is_markup = any(span.may_be_percentage for span in source.spans)
    markup, numbers = [], []
    for span in spans:
        if span.kind in MARKUP and (percent_is_markup or not span.may_be_percentage):
            markup.append(span)
        elif span.kind != "name":
            for match in find_numbers(span.text):
                numbers.append(Span(*match.span(), match[0], "number").shift(span.start))
    return markup, numbers


def _pop_reformatted_copy(number: str, candidates: list[Span], hypothesis: str) -> Range | None:
    """Remove the first run of candidates that has the number's value, and return its range."""
    run_length = len(find_numbers(number))  # `3-4` takes a run of two.
    for first in range(len(candidates) - run_length + 1):
        run = candidates[first : first + run_length]
        start, end = run[0].start, run[-1].end
        copy, gap = hypothesis[start:end], end - start - sum(len(span.text) for span in run)
        is_contiguous = gap <= MAX_NUMBER_GAP and not find_markup(copy)
        if is_contiguous and is_reformatted(number, copy, hypothesis[end:]):
            del candidates[first : first + run_length]
            return start, end
    return None


def _join_non_word(before: str, span: Span, after: str, source: str) -> str:
    """Join the three parts, so that a tag or symbol touches a word where it did in `source`."""
    left, right = span.neighbours(source)
    is_closing = span.is_closing
    if left.strip() and (is_closing or not right.isalnum()):  # Attach it to the word before.
        if before.endswith(" ") and after[:1].isalnum():
            after = f" {after}"
        before = before.rstrip()
    elif right.strip() and not is_closing:  # Attach it to the word after.
        if after.startswith(" "):
            before += " "
        after = after.lstrip()
    if left == " " and _is_word_character(_CLOSING_TAGS.sub("", before[-200:])[-1:]):
        before += " "
    if right == " " and _starts_new_word(after):
        after = f" {after}"
    return before + span.text + after


def _join_word(before: str, span: Span, after: str, source: str, *, is_inserted: bool) -> str:
    """Join the three parts with spaces, except where the span had an affix in `source` too."""
    (left, right), last = span.neighbours(source), before[-1:]
    has_prefix = not is_inserted and left.isalpha() and last.isalpha()
    has_suffix = not is_inserted and right.isalpha() and after[:1].isalpha()
    follows_symbol = last != left and last in tuple(".,%$}")
    follows_bracket = is_inserted and left == " " and last in tuple("\"'”’»)]/")
    if (_is_word_character(last) and not has_prefix) or follows_symbol or follows_bracket:
        before += " "
    if span.kind == "link" and not right and after == ".":  # A user might copy it with the link.
        after = ""
    needs_space = _starts_new_word(after) and not has_suffix
    if needs_space or span.would_absorb(after[:_LOOKAHEAD_CHARACTERS]):
        after = f" {after}"
    return before + span.output + after


def _is_word_character(character: str) -> bool:
    """Return whether it is a letter, mark or digit of a script that puts spaces between words."""
    is_spaced = bool(character) and not _UNSPACED.match(character)
    return is_spaced and unicodedata.category(character)[0] in "LMN"


def _starts_new_word(text: str) -> bool:
    return _is_word_character(text[:1]) and not _HANGUL.match(text)
