"""Turn aligned words of a training pair into inline terms, so that a student learns to use them.

A glossary has rare words in their dictionary form, and there is no lemmatizer here. So a term is
often swapped for a random word with the same ending, and is given in a related, shorter form.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import permutations
from random import Random

from halfpint.data.alignment import Link, Word, apply_edits, lowercase_words
from halfpint.data.filters import Record
from halfpint.text.inline_terms import MIN_STEM_LETTERS, annotate, can_inline, is_ordinary_word

MIN_TERM_LETTERS = 3
SWAP_PROBABILITY = 0.5  # Without it, a model that knows the word could ignore the annotation.
BASE_FORM_PROBABILITY = 0.7
FURTHER_TERM_PROBABILITY = 0.4
ENDING_LETTERS = 3  # A word is swapped for one that ends in as many of its letters.
MAX_ENDING_LETTERS, MAX_REPLACED_LETTERS = 3, 2
# A change of ending that is far rarer than the commonest is mostly chance, as `Kind` to `Kinn` is.
MAX_ENDINGS, MIN_ENDING_SHARE = 100, 0.04
# With fewer examples a model does not learn to take terms, as where no spaces show the words.
MIN_ANNOTATED_PAIRS, MIN_ANNOTATED_SHARE = 1_000, 0.25
MAX_ENDINGS_PER_STEM = 20


class _Lexicon:
    """A `_Lexicon` holds the distinct words of one language, and how they are inflected."""

    def __init__(self, sentences: Iterable[str]) -> None:
        # A sentence's first word may owe its capital to its place.
        words = {text[w.start : w.end] for text in sentences for w in lowercase_words(text)[1:]}
        self._words = sorted(word for word in words if _can_be_term(word) and can_inline("", word))
        self._by_ending: dict[tuple[bool, str], list[str]] = defaultdict(list)
        for word in self._words:
            self._by_ending[_ending(word)].append(word)

    def similar_words(self, word: str) -> list[str]:
        """Return the words with this case and ending, which mostly fit the same grammar."""
        return self._by_ending.get(_ending(word), [word])

    def base_forms(self, word: str) -> list[str]:
        """Return the shortest of the words that this one may be an inflection of."""
        bases = [word, *self._bases.get(word, ())]
        shortest = min(map(len, bases))
        return [base for base in bases if len(base) <= shortest + 1]

    @cached_property
    def endings(self) -> list[tuple[str, str]]:
        """Return the common changes of ending, such as adding `e`, as in `Hund` and `Hunde`."""
        counts = Counter((old, new) for _, old, new in self._changes).most_common(MAX_ENDINGS)
        return [change for change, count in counts if count >= MIN_ENDING_SHARE * counts[0][1]]

    @cached_property
    def _changes(self) -> list[tuple[str, str, str]]:
        """Return the stem and both endings of any two words that differ only in their ending."""
        by_stem: dict[str, list[str]] = defaultdict(list)
        for word in self._words:
            for end in range(max(MIN_STEM_LETTERS, len(word) - MAX_ENDING_LETTERS), len(word) + 1):
                by_stem[word[:end]].append(word[end:])
        return [
            (stem, old, new)
            for stem, endings in by_stem.items()
            for old, new in permutations(endings[:MAX_ENDINGS_PER_STEM], 2)
            if len(old) <= min(len(new), MAX_REPLACED_LETTERS) and old[:1] != new[:1]
        ]

    @cached_property
    def _bases(self) -> dict[str, list[str]]:
        bases, endings = defaultdict(list), set(self.endings)
        for stem, old, new in self._changes:
            if (old, new) in endings:
                bases[stem + new].append(stem + old)
        return bases


class TermAnnotator:
    """A `TermAnnotator` takes its words from `sample`."""

    def __init__(self, sample: list[Record], random: Random) -> None:
        self._source_words, self._target_words = map(_Lexicon, zip(*sample, strict=True))
        self._random = random
        self._attempts = self._annotated_pairs = 0

    @property
    def taught_endings(self) -> list[tuple[str, str]] | None:
        """Return the endings that the examples so far teach, or None if they are too few."""
        enough = max(MIN_ANNOTATED_PAIRS, MIN_ANNOTATED_SHARE * self._attempts)
        return self._target_words.endings if self._annotated_pairs >= enough else None

    def annotate(self, pair: Record, phrases: list[tuple[Link, Link]]) -> Record:
        """Annotate one or more phrase pairs, each given by its first and last link."""
        random, chosen = self._random, list[tuple[Link, Link]]()
        phrases = [
            phrase
            for phrase in phrases
            if can_inline(*_terms(pair, phrase))
            if all(_can_be_term(word) for term in _terms(pair, phrase) for word in term.split(" "))
        ]
        while phrases and (not chosen or random.random() < FURTHER_TERM_PROBABILITY):
            weights = [_weight(first.source, last.source) for first, last in phrases]
            chosen += random.choices(phrases, weights)
            phrases = [phrase for phrase in phrases if _are_apart(phrase, chosen[-1])]

        self._attempts += 1
        self._annotated_pairs += bool(chosen)

        edits: tuple[list[tuple[int, int, str]], ...] = [], []
        for first, last in chosen:
            for side, text in enumerate(self._rewrite(*_terms(pair, (first, last)))):
                edits[side].append((first[side].start, last[side].end, text))
        return tuple(map(apply_edits, pair, edits))

    def _rewrite(self, source: str, target: str) -> tuple[str, str]:
        """Return what replaces a term in the source, and in the target."""
        random, words = self._random, target.split(" ")
        if random.random() < SWAP_PROBABILITY:
            words = [random.choice(self._target_words.similar_words(word)) for word in words]
            others = map(self._source_words.similar_words, source.split(" "))
            source = " ".join(map(random.choice, others))
        given = words
        if random.random() < BASE_FORM_PROBABILITY:
            given = [random.choice(self._target_words.base_forms(word)) for word in words]
        return annotate(source, " ".join(given)), " ".join(words)


def _terms(pair: Record, phrase: tuple[Link, Link]) -> list[str]:
    return [text[first.start : last.end] for text, first, last in zip(pair, *phrase, strict=True)]


def _can_be_term(word: str) -> bool:
    return len(word) >= MIN_TERM_LETTERS and all(map(is_ordinary_word, word.lower().split("-")))


def _ending(word: str) -> tuple[bool, str]:
    return word[0].isupper(), word[-ENDING_LETTERS:]


def _weight(first: Word, last: Word) -> float:
    """Favour what glossaries have most: single words, and long ones rather than function words."""
    return min(len(first.text), len(last.text)) ** 2 / 4.0 ** (last.position - first.position)


def _are_apart(phrase: tuple[Link, Link], other: tuple[Link, Link]) -> bool:
    sides = zip(*phrase, *other, strict=True)
    return all(last.end < start.start or end.end < first.start for first, last, start, end in sides)
