"""Give each word of a translation its confidence, and link it to the words of the user's text.

The model sees a sentence normalized, truecased and masked, and its output is edited too. So words
are first aligned within each sentence, and then found again in the line and in its translation.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from halfpint.inference.decoding import Decoding
from halfpint.text.masking import MaskedSentence
from halfpint.text.spans import find_markup
from halfpint.text.unmasking import LocatedHypothesis, Range
from halfpint.text.words import find_words

MIN_ATTENTION = 0.3  # So a word has at most three links.
SEARCH_SLACK = 20  # Words. A list's marker and the like may stand before a sentence.


class Word(NamedTuple):
    """A `Word` is a word or a punctuation mark of a translation, with its character offsets."""

    text: str
    start: int
    end: int
    confidence: float  # The geometric mean of its tokens' probabilities. A copied word has 1.


class Link(NamedTuple):
    """A `Link` says that one range of the translation translates one of the source."""

    source: Range
    target: Range


class SentenceWords(NamedTuple):
    """`SentenceWords` holds a sentence's words and its translation's, with indices as links."""

    source: list[str]
    target: list[str]
    confidences: list[float]
    links: list[tuple[int, int]]


class _Word(NamedTuple):
    text: str
    range: Range  # In the model's input or output. A span's words all have its mask's.
    span: int | None  # The index of the span that it is a part of.


def align_sentence(
    masked: MaskedSentence, located: LocatedHypothesis, decoding: Decoding, *, has_links: bool
) -> SentenceWords:
    """Align a sentence's words, with its spans in place of their masks."""
    spans = masked.sentence.spans
    masks = [(mask.range, i, spans[i].text) for i, mask in enumerate(masked.masks)]
    copies = [
        (offsets, i, located.text[slice(*offsets)] if i in located.reformatted else spans[i].output)
        for i, offsets in enumerate(located.ranges)
        if offsets
    ]
    deleted = [(span.range, -1, "") for span in located.spurious]
    source = list(_with_spans(masked.text, masks))
    target = list(_with_spans(located.text, sorted(copies + deleted)))

    target_ranges = [word.range for word in target]
    confidences = [
        confidence if word.span is None else 1.0
        for word, confidence in zip(target, decoding.confidences(target_ranges), strict=True)
    ]
    links = list(_span_links(source, target))
    if has_links:
        attention = decoding.attention(target_ranges, [word.range for word in source])
        cells = np.argwhere(attention >= MIN_ATTENTION).tolist()
        links += [(s, t) for t, s in cells if source[s].span is None and target[t].span is None]
    return SentenceWords([w.text for w in source], [w.text for w in target], confidences, links)


def unaligned_sentence(source: str, target: str, confidence: float = 1.0) -> SentenceWords:
    """Return the words of a text that has no links, such as one that no model translated."""
    target_words = _texts(target)
    return SentenceWords(_texts(source), target_words, [confidence] * len(target_words), [])


def align_line(
    source: str, translation: str, sentences: Sequence[SentenceWords]
) -> tuple[list[Word], list[Link]]:
    """Return a translation's words, and their links in the order of the translation."""
    source_ranges, target_ranges = _find_words(source), _find_words(translation)
    source_words = [source[start:end] for start, end in source_ranges]
    target_words = [translation[start:end] for start, end in target_ranges]
    in_source = list(_match(source_words, [sentence.source for sentence in sentences]))
    in_target = list(_match(target_words, [sentence.target for sentence in sentences]))

    confidences, links = [1.0] * len(target_words), []
    for sentence, sources, targets in zip(sentences, in_source, in_target, strict=True):
        for index, place in targets.items():
            confidences[place] = sentence.confidences[index]
        links += [
            (targets[t], sources[s]) for s, t in sentence.links if s in sources and t in targets
        ]
    words = [
        Word(text, *offsets, confidence)
        for text, offsets, confidence in zip(target_words, target_ranges, confidences, strict=True)
    ]
    return words, [Link(source_ranges[s], target_ranges[t]) for t, s in sorted(links)]


def _find_words(text: str) -> list[Range]:
    """Return the ranges of a text's words. A tag is none, and other markup is one word."""
    ranges, position = [], 0
    for span in find_markup(text):
        ranges += find_words(text, position, span.start) + [span.range] * (span.kind != "tag")
        position = span.end
    return ranges + find_words(text, position)


def _texts(text: str) -> list[str]:
    return [text[start:end] for start, end in _find_words(text)]


def _with_spans(text: str, spans: list[tuple[Range, int, str]]) -> Iterator[_Word]:
    """Yield the text's words, and in place of each of these ranges the words of its span."""
    position = 0
    for (start, end), index, span_text in [*spans, ((len(text), len(text)), -1, "")]:
        yield from (_Word(text[a:b], (a, b), None) for a, b in find_words(text, position, start))
        yield from (_Word(word, (start, end), index) for word in _texts(span_text))
        position = end


def _span_links(source: list[_Word], target: list[_Word]) -> Iterator[tuple[int, int]]:
    """Link a span's words one by one if its copy has as many, and else each with each."""
    for span in {word.span for word in source} - {None}:
        sources, targets = (
            [i for i, w in enumerate(x) if w.span == span] for x in (source, target)
        )
        if len(sources) == len(targets):
            yield from zip(sources, targets, strict=True)
        else:
            yield from ((s, t) for s in sources for t in targets)


def _match(line: list[str], sentences: list[list[str]]) -> Iterator[dict[int, int]]:
    """Yield, for each sentence, the index in the line of each of its words that is found there."""
    line, position = [word.lower() for word in line], 0
    for sentence in sentences:
        words = [word.lower() for word in sentence]
        if words == line[position : position + len(words)]:
            places = {index: position + index for index in range(len(words))}
        else:
            window = line[position : position + len(words) * 5 // 4 + SEARCH_SLACK]
            places = {index: position + place for index, place in _diff(words, window)}
        position = max(places.values(), default=position - 1) + 1
        yield places


def _diff(words: list[str], window: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the indices of equal words, and of those that differ only in their marks or accents."""
    matcher = SequenceMatcher(None, [*map(_letters, words)], [*map(_letters, window)])
    for first, place, size in matcher.get_matching_blocks():
        yield from ((first + offset, place + offset) for offset in range(size))


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFD", word)))
