"""Which words of a pair translate each other, by IBM Model 1 in both directions."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from halfpint.data.filters import Record

ITERATIONS = 5
MAX_WORDS = 40
MAX_CELLS = 10_000_000  # A pair has the product of its lengths, and each takes about 100 bytes.
MIN_STRENGTH = 0.3  # The geometric mean of both directions' probabilities.
MIN_MEETINGS = 3

_WORD = regex.compile(r"\w+(?:[-'’.,:]\w+)*")

Indices = NDArray[np.int64]


class Word(NamedTuple):
    text: str  # In lower case.
    number: int
    start: int
    end: int


class Link(NamedTuple):
    source: Word
    target: Word


class Lexicon:
    def __init__(self, pairs: Iterable[Record]) -> None:
        sentences = [[_WORD.findall(side.lower()) for side in pair] for pair in pairs]
        usable = [pair for pair in sentences if all(0 < len(side) <= MAX_WORDS for side in pair)]
        sizes = np.cumsum([len(source) * len(target) for source, target in usable])
        del usable[np.searchsorted(sizes, MAX_CELLS) :]
        self._translations: dict[str, set[str]] = {}
        for source, target in _word_pairs(usable) if usable else ():
            self._translations.setdefault(source, set()).add(target)

    def links(self, source: str, target: str) -> list[Link]:
        """In the source's order. A word with a choice of partners gets none."""
        targets = _words(target)
        links = [
            Link(word, partner)
            for word in _words(source)
            for known in [self._translations.get(word.text, ())]
            for partner in targets
            if partner.text == word.text or partner.text in known
        ]
        uses = Counter(place for link in links for place in enumerate(link))
        return [link for link in links if all(uses[place] == 1 for place in enumerate(link))]


def _words(text: str) -> list[Word]:
    found = enumerate(_WORD.finditer(text))
    return [Word(word[0].lower(), number, *word.span()) for number, word in found]


class _Side:
    """One side of a corpus: its words as ids, one sentence after another."""

    def __init__(self, sentences: Iterable[list[str]]) -> None:
        ids: dict[str, int] = {}
        rows = [[ids.setdefault(word, len(ids)) for word in sentence] for sentence in sentences]
        self.words = list(ids)
        self.tokens = np.concatenate(rows)
        self.lengths = np.array([len(row) for row in rows])


def cells(source_lengths: Indices, target_lengths: Indices) -> tuple[Indices, Indices]:
    """Each source token with each target token of its pair, as places among all the tokens."""

    def starts(lengths: Indices) -> Indices:
        return np.take(lengths.cumsum() - lengths, pair)

    sizes = source_lengths * target_lengths
    pair = np.repeat(np.arange(len(sizes)), sizes)
    row, column = np.divmod(np.arange(len(pair)) - starts(sizes), target_lengths[pair])
    return starts(source_lengths) + row, starts(target_lengths) + column


def _word_pairs(pairs: list[list[list[str]]]) -> list[tuple[str, str]]:
    source, target = _Side(pair[0] for pair in pairs), _Side(pair[1] for pair in pairs)
    source_token, target_token = cells(source.lengths, target.lengths)
    # An entry is two words that meet.
    keys = source.tokens[source_token] * len(target.words) + target.tokens[target_token]
    entries, entry_of_cell, meetings = np.unique(keys, return_inverse=True, return_counts=True)
    source_word, target_word = np.divmod(entries, len(target.words))

    forward = _model_1(entry_of_cell, source_word, target_token)
    backward = _model_1(entry_of_cell, target_word, source_token)
    sure = (np.sqrt(forward * backward) >= MIN_STRENGTH) & (meetings >= MIN_MEETINGS)
    found = zip(source_word[sure], target_word[sure], strict=True)
    return [(source.words[first], target.words[second]) for first, second in found]


def _model_1(entry_of_cell: Indices, given_word: Indices, token: Indices) -> NDArray[np.float64]:
    """For each entry, the probability of its other word, given `given_word`."""
    probabilities = np.ones(len(given_word))
    for _ in range(ITERATIONS):
        claims = probabilities[entry_of_cell]
        counts = np.bincount(entry_of_cell, claims / np.bincount(token, claims)[token])
        probabilities = counts / np.bincount(given_word, counts)[given_word]
    return probabilities
