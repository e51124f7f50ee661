"""Seeded changes to training pairs, so that a student meets the text that users will give it."""

import string
from collections import deque
from functools import cached_property
from itertools import combinations_with_replacement
from random import Random

from halfpint.config.distillation import Augment
from halfpint.data.alignment import Lexicon, Link, Word
from halfpint.data.filters import Record
from halfpint.formats.vocabulary import PLACEHOLDERS, Vocabulary
from halfpint.text.masking import find_markup, masked
from halfpint.text.sentences import Sentence

MAX_FRAGMENT_WORDS = 4
MAX_PLACEHOLDER_SITES = 3
RECENT_PAIRS = 1_000
SPLIT_CHANCE = 0.2
MASK_CHANCE = 0.3  # That a pair's own tags, placeholders and links become pieces.
NUMBER_FORMS = ("#", "##", "##", "###", "####", "#####", "#.#", "###.##", "#,###", "##,##", "##:##")

Edit = tuple[Link, str]  # What a linked word becomes on both sides; `{}` stands for the word.


class Augmenter:
    def __init__(
        self, chances: Augment, vocabulary: Vocabulary, sample: list[Record], seed: int
    ) -> None:
        self._chances = chances
        self._vocabulary = vocabulary
        self._sample = sample
        self._random = Random(f"augment {seed}")
        self._recent: deque[Record] = deque(maxlen=RECENT_PAIRS)
        self._ids = {piece: index for index, piece in enumerate(vocabulary.pieces())}

    def vary_text(self, pair: Record) -> Record:
        chances = self._chances
        self._recent.append(pair)
        if chances.placeholders and self._vocabulary.has_placeholders:
            pair = self._with_own_spans_masked(pair)
        for chance, change in (
            (chances.fragments, self._fragment),
            (chances.numbers, self._with_number),
            (chances.joined, self._joined),
            (chances.placeholders, self._with_placeholders),
            (chances.title_case, _title_case),
            (chances.upper_case, _upper_case),
        ):
            if self._random.random() < chance:
                pair = change(pair)
        return pair

    def vary_pieces(self, ids: list[int]) -> list[int]:
        """Subword sampling. SentencePiece's own draws differ in each process, whatever the seed."""
        if self._random.random() >= self._chances.subwords:
            return ids
        return [part for piece in ids for part in self._split(piece)]

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self._sample)

    def _split(self, piece: int) -> list[int]:
        if self._random.random() < SPLIT_CHANCE:
            text, ids = self._vocabulary.piece(piece), self._ids
            if cuts := [n for n in range(1, len(text)) if text[:n] in ids and text[n:] in ids]:
                cut = self._random.choice(cuts)
                return self._split(ids[text[:cut]]) + self._split(ids[text[cut:]])
        return [piece]

    def _joined(self, pair: Record) -> Record:
        return tuple(map(" ".join, zip(pair, self._random.choice(self._recent), strict=True)))

    def _fragment(self, pair: Record) -> Record:
        links = self._lexicon.links(*pair)
        spans = [
            (first, last)
            for first, last in combinations_with_replacement(links, 2)
            if _is_phrase(first, last, links)
        ]
        if not spans:
            return pair
        first, last = self._random.choice(spans)
        return tuple(
            text[begin.start : end.end] for text, begin, end in zip(pair, first, last, strict=True)
        )

    def _with_number(self, pair: Record) -> Record:
        form = self._random.choice(NUMBER_FORMS)
        number = "".join(self._random.choice(string.digits) if c == "#" else c for c in form)
        links = self._lexicon.links(*pair)
        if numbers := [
            link for link in links if link.source.text.isdigit() and link.target.text.isdigit()
        ]:
            return _edited(pair, [(self._random.choice(numbers), number)])
        if links:
            return _edited(pair, [(self._random.choice(links), f"{number} {{}}")])
        return self._at_an_end(pair, number)

    def _with_own_spans_masked(self, pair: Record) -> Record:
        source, target = map(_around_markup, pair)
        texts = [span.text for span in source.spans]
        alike = sorted(texts) == sorted(span.text for span in target.spans)
        if not (
            alike and 0 < len(texts) <= len(PLACEHOLDERS) and self._random.random() < MASK_CHANCE
        ):
            return pair
        pieces: dict[str, list[str]] = {}
        for text, piece in zip(texts, PLACEHOLDERS, strict=False):
            pieces.setdefault(text, []).append(piece)
        return (
            masked(source, PLACEHOLDERS[: len(texts)]).text,
            masked(target, [pieces[span.text].pop(0) for span in target.spans]).text,
        )

    def _with_placeholders(self, pair: Record) -> Record:
        if not self._vocabulary.has_placeholders or "⟦" in pair[0]:
            return pair
        random, links = self._random, self._lexicon.links(*pair)
        if not links:
            return self._at_an_end(pair, random.choice(PLACEHOLDERS))
        sites = sorted(
            random.sample(links, random.randint(1, min(len(links), MAX_PLACEHOLDER_SITES))),
            key=lambda link: link.source.number,
        )
        # A placeholder stands for a word, as `{name}` does; before one; or on both sides, as tags.
        forms = [random.choice(("#", "# {}", "#{}#")) for _ in sites]
        marks = iter(sorted(random.sample(PLACEHOLDERS, "".join(forms).count("#"))))
        filled = ["".join(next(marks) if c == "#" else c for c in form) for form in forms]
        return _edited(pair, list(zip(sites, filled, strict=True)))

    def _at_an_end(self, pair: Record, mark: str) -> Record:
        """For a pair with no sure links, as in scripts without spaces."""
        before = self._random.random() < 0.5
        return tuple(f"{mark} {side}" if before else f"{side} {mark}" for side in pair)


def _upper_case(pair: Record) -> Record:
    return _around_markup(pair[0]).with_prose(str.upper).text, pair[1]


def _title_case(pair: Record) -> Record:
    def titled(prose: str) -> str:
        return " ".join(word[:1].upper() + word[1:] for word in prose.split(" "))

    return _around_markup(pair[0]).with_prose(titled).text, pair[1]


def _around_markup(text: str) -> Sentence:
    return Sentence(text, find_markup(text))


def _is_phrase(first: Link, last: Link, links: list[Link]) -> bool:
    """Whether both spans are short, about as long, and linked to nothing outside the other."""
    source, target = (range(a.number, b.number + 1) for a, b in zip(first, last, strict=True))
    return (
        len(source) <= MAX_FRAGMENT_WORDS
        and len(target) > 0
        and abs(len(source) - len(target)) <= 1
        and all((link.source.number in source) == (link.target.number in target) for link in links)
    )


def _edited(pair: Record, edits: list[Edit]) -> Record:
    def side(text: str, words: list[tuple[Word, str]]) -> str:
        for word, form in sorted(words, key=lambda edit: -edit[0].start):
            text = text[: word.start] + form.format(text[word.start : word.end]) + text[word.end :]
        return text

    return tuple(
        side(text, [(link[index], form) for link, form in edits]) for index, text in enumerate(pair)
    )
