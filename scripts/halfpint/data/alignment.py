"""Align the words of a sentence pair, using IBM Model 1 trained in both directions."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from halfpint.data.filters import Record

EM_ITERATIONS = 5
MAX_WORDS = 40
MAX_CELLS = 10_000_000  # Over all alignment matrices. Each cell takes about 100 bytes.
MIN_PROBABILITY = 0.3  # Applies to the geometric mean of both directions' probabilities.
MIN_COOCCURRENCES = 3

_WORD = regex.compile(r"\w+(?:[-'’.,:]\w+)*")

Indices = NDArray[np.int64]


class Word(NamedTuple):
    """A `Word` is a lowercased word, with its position and character offsets in the sentence."""

    text: str
    position: int
    start: int
    end: int


class Link(NamedTuple):
    source: Word
    target: Word


class WordAligner:
    """A `WordAligner` learns likely word translations from `pairs`, and aligns words by them."""

    def __init__(self, pairs: Iterable[Record]) -> None:
        tokenized = [[_WORD.findall(side.lower()) for side in pair] for pair in pairs]
        usable = [pair for pair in tokenized if all(0 < len(side) <= MAX_WORDS for side in pair)]
        total_cells = np.cumsum([len(source) * len(target) for source, target in usable])
        del usable[np.searchsorted(total_cells, MAX_CELLS) :]
        self._translations: dict[str, set[str]] = {}
        for source, target in _learn_word_translations(usable) if usable else ():
            self._translations.setdefault(source, set()).add(target)

    def links(self, source: str, target: str) -> list[Link]:
        """Return the one-to-one links, in source order. An ambiguous word stays unaligned."""
        target_words = lowercase_words(target)
        links = [
            Link(source_word, target_word)
            for source_word in lowercase_words(source)
            for translations in [self._translations.get(source_word.text, ())]
            for target_word in target_words
            if target_word.text == source_word.text or target_word.text in translations
        ]
        counts = Counter((side, word) for link in links for side, word in enumerate(link))
        return [link for link in links if counts[0, link.source] == counts[1, link.target] == 1]


def lowercase_words(text: str) -> list[Word]:
    matches = enumerate(_WORD.finditer(text))
    return [Word(match[0].lower(), position, *match.span()) for position, match in matches]


def apply_edits(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace each `(start, end, replacement)` range of the text. The ranges must not overlap."""
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def cell_positions(source_lengths: Indices, target_lengths: Indices) -> tuple[Indices, Indices]:
    """Return the source and target position of each cell of the pairs' alignment matrices.

    A cell is one source token with one target token. Positions run through all pairs end to end.
    """
    sizes = source_lengths * target_lengths
    pair_of_cell = np.repeat(np.arange(len(sizes)), sizes)
    first_cell, first_source, first_target = (
        (counts.cumsum() - counts)[pair_of_cell]
        for counts in (sizes, source_lengths, target_lengths)
    )
    row, column = np.divmod(np.arange(len(pair_of_cell)) - first_cell, target_lengths[pair_of_cell])
    return first_source + row, first_target + column


def _learn_word_translations(pairs: list[list[list[str]]]) -> list[tuple[str, str]]:
    """Return the word pairs that co-occur often enough and are probable in both directions."""
    source_words, source_ids, source_lengths = _encode_words(pair[0] for pair in pairs)
    target_words, target_ids, target_lengths = _encode_words(pair[1] for pair in pairs)
    source_positions, target_positions = cell_positions(source_lengths, target_lengths)
    # The translation table has an entry for each two words that co-occur.
    keys = source_ids[source_positions] * len(target_words) + target_ids[target_positions]
    entries, entry_of_cell, cooccurrences = np.unique(keys, return_inverse=True, return_counts=True)
    entry_sources, entry_targets = np.divmod(entries, len(target_words))

    forward = _train_model_1(entry_of_cell, entry_sources, target_positions)
    backward = _train_model_1(entry_of_cell, entry_targets, source_positions)
    kept = (np.sqrt(forward * backward) >= MIN_PROBABILITY) & (cooccurrences >= MIN_COOCCURRENCES)
    id_pairs = zip(entry_sources[kept], entry_targets[kept], strict=True)
    return [(source_words[source], target_words[target]) for source, target in id_pairs]


def _encode_words(sentences: Iterable[list[str]]) -> tuple[list[str], Indices, Indices]:
    """Return the distinct words, the sentences' word ids end to end, and the sentence lengths."""
    ids: dict[str, int] = {}
    rows = [[ids.setdefault(word, len(ids)) for word in sentence] for sentence in sentences]
    return list(ids), np.concatenate(rows), np.array([len(row) for row in rows])


def _train_model_1(
    entry_of_cell: Indices, conditions: Indices, positions: Indices
) -> NDArray[np.float64]:
    """Run EM, and return p(predicted word | conditioning word) for each entry of the table.

    `conditions` holds each entry's conditioning word, and `positions` each cell's predicted token.
    """
    probabilities = np.ones(len(conditions))
    for _ in range(EM_ITERATIONS):
        scores = probabilities[entry_of_cell]
        counts = np.bincount(entry_of_cell, scores / np.bincount(positions, scores)[positions])
        probabilities = counts / np.bincount(conditions, counts)[conditions]
    return probabilities
