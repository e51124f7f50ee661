"""Augment training pairs with seeded changes, so that a student sees text like its users'."""

import string
from collections import deque
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement
from random import Random

from halfpint.config.distillation import Augment
from halfpint.data.alignment import Link, WordAligner, apply_edits
from halfpint.data.filters import Record
from halfpint.data.term_annotation import TermAnnotator
from halfpint.formats.vocabulary import PLACEHOLDERS, Vocabulary
from halfpint.text.inline_terms import can_annotate
from halfpint.text.masking import mask_spans
from halfpint.text.sentences import Sentence
from halfpint.text.spans import find_markup

MAX_FRAGMENT_WORDS = 4
MAX_PLACEHOLDER_SITES = 3
RECENT_PAIRS = 1_000  # The second half of a joined pair is one of this many latest pairs.
SPLIT_PROBABILITY = 0.2  # Of splitting each token, in a sentence that gets subword regularization.
MASK_PROBABILITY = 0.3  # Of replacing the tags, variables and URLs in a pair with placeholders.
NUMBER_FORMS = ("#", "##", "##", "###", "####", "#####", "#.#", "###.##", "#,###", "##,##", "##:##")


class Augmenter:
    """An `Augmenter` changes pairs at random. It trains its word aligner on `sample`."""

    def __init__(
        self, probabilities: Augment, vocabulary: Vocabulary, sample: list[Record], seed: int
    ) -> None:
        self._probabilities = probabilities
        self._vocabulary = vocabulary
        self._sample = sample
        self._random = Random(f"augment {seed}")
        self._recent: deque[Record] = deque(maxlen=RECENT_PAIRS)
        self._ids = {piece: index for index, piece in enumerate(vocabulary.pieces())}
        self._term_probability = probabilities.terms if can_annotate(vocabulary) else None

    def augment_text(self, pair: Record) -> Record:
        """Return the pair after applying each augmentation with its configured probability."""
        probabilities = self._probabilities
        self._recent.append(pair)
        if probabilities.placeholders and self._vocabulary.has_placeholders:
            pair = self._mask_markup(pair)
        for probability, augment in (
            (probabilities.fragments, self._extract_phrase_pair),
            (probabilities.numbers, self._insert_number),
            (probabilities.joined, self._append_recent_pair),
            (probabilities.placeholders, self._insert_placeholders),
            (probabilities.title_case, lambda pair: _recase_source(pair, _title_case)),
            (probabilities.upper_case, lambda pair: _recase_source(pair, str.upper)),
        ):
            if self._random.random() < probability:
                pair = augment(pair)
        # It draws no number while it is off, so that earlier releases' data stays the same.
        if self._term_probability and self._random.random() < self._term_probability:
            pair = self._term_annotator.annotate(pair, self._phrase_pairs(pair))
        return pair

    @property
    def term_endings(self) -> list[tuple[str, str]] | None:
        """Return the endings that inline terms have taught so far, or None if they are too few."""
        return self._term_annotator.taught_endings if self._term_probability else None

    def sample_subwords(self, ids: list[int]) -> list[int]:
        """Split tokens at random. SentencePiece's sampler differs per process, despite its seed."""
        if self._random.random() >= self._probabilities.subwords:
            return ids
        return [part for token in ids for part in self._split_token(token)]

    @cached_property
    def _aligner(self) -> WordAligner:
        return WordAligner(self._sample)

    @cached_property
    def _term_annotator(self) -> TermAnnotator:
        return TermAnnotator(self._sample, self._random)

    def _split_token(self, token: int) -> list[int]:
        if self._random.random() < SPLIT_PROBABILITY:
            text, ids = self._vocabulary.piece(token), self._ids
            if cuts := [n for n in range(1, len(text)) if text[:n] in ids and text[n:] in ids]:
                cut = self._random.choice(cuts)
                return self._split_token(ids[text[:cut]]) + self._split_token(ids[text[cut:]])
        return [token]

    def _append_recent_pair(self, pair: Record) -> Record:
        return tuple(map(" ".join, zip(pair, self._random.choice(self._recent), strict=True)))

    def _phrase_pairs(self, pair: Record) -> list[tuple[Link, Link]]:
        """Return the first and last link of each short phrase that has a translation."""
        links = self._aligner.links(*pair)
        ends = combinations_with_replacement(links, 2)
        return [(first, last) for first, last in ends if _is_phrase_pair(first, last, links)]

    def _extract_phrase_pair(self, pair: Record) -> Record:
        """Return a random short phrase and its translation, or the whole pair if there is none."""
        if not (phrases := self._phrase_pairs(pair)):
            return pair
        sides = zip(pair, *self._random.choice(phrases), strict=True)
        return tuple(text[first.start : last.end] for text, first, last in sides)

    def _insert_number(self, pair: Record) -> Record:
        """Put a random number on both sides: for an aligned number, or before an aligned word."""
        form = self._random.choice(NUMBER_FORMS)
        number = "".join(self._random.choice(string.digits) if c == "#" else c for c in form)
        links = self._aligner.links(*pair)
        if numeric := [link for link in links if all(word.text.isdigit() for word in link)]:
            return _replace_words(pair, {self._random.choice(numeric): number})
        if links:
            return _replace_words(pair, {self._random.choice(links): f"{number} {{}}"})
        return self._prepend_or_append(pair, number)

    def _mask_markup(self, pair: Record) -> Record:
        """Replace markup with placeholders, some of the time, if both sides have the same."""
        source, target = (Sentence(text, find_markup(text)) for text in pair)
        markup = [span.text for span in source.spans]
        sides_match = sorted(markup) == sorted(span.text for span in target.spans)
        can_mask = sides_match and 0 < len(markup) <= len(PLACEHOLDERS)
        if not can_mask or self._random.random() >= MASK_PROBABILITY:
            return pair
        placeholders: dict[str, list[str]] = {}
        for text, placeholder in zip(markup, PLACEHOLDERS, strict=False):
            placeholders.setdefault(text, []).append(placeholder)
        return (
            mask_spans(source, PLACEHOLDERS[: len(markup)]).text,
            mask_spans(target, [placeholders[span.text].pop(0) for span in target.spans]).text,
        )

    def _insert_placeholders(self, pair: Record) -> Record:
        """Add the same placeholders to both sides, at a few aligned words."""
        if not self._vocabulary.has_placeholders or "⟦" in pair[0]:
            return pair
        random, links = self._random, self._aligner.links(*pair)
        if not links:
            return self._prepend_or_append(pair, random.choice(PLACEHOLDERS))
        sites = random.sample(links, random.randint(1, min(len(links), MAX_PLACEHOLDER_SITES)))
        sites.sort(key=lambda link: link.source.position)
        # Placeholders replace a word (as `{name}` does), precede it, or enclose it (as tags do).
        forms = [random.choice(("#", "# {}", "#{}#")) for _ in sites]
        unused = iter(sorted(random.sample(PLACEHOLDERS, "".join(forms).count("#"))))
        templates = ["".join(next(unused) if c == "#" else c for c in form) for form in forms]
        return _replace_words(pair, dict(zip(sites, templates, strict=True)))

    def _prepend_or_append(self, pair: Record, text: str) -> Record:
        """Add `text` at one end, for a pair with no aligned words, as in unspaced scripts."""
        prepend = self._random.random() < 0.5
        return tuple(f"{text} {side}" if prepend else f"{side} {text}" for side in pair)


def _recase_source(pair: Record, recase: Callable[[str], str]) -> Record:
    return Sentence(pair[0], find_markup(pair[0])).map_prose(recase).text, pair[1]


def _title_case(text: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in text.split(" "))


def _is_phrase_pair(first: Link, last: Link, links: list[Link]) -> bool:
    """Return whether both phrases are short, about as long, and aligned only to each other."""
    source, target = (range(a.position, b.position + 1) for a, b in zip(first, last, strict=True))
    return (
        len(source) <= MAX_FRAGMENT_WORDS
        and len(target) > 0
        and abs(len(source) - len(target)) <= 1
        and all((a.position in source) == (b.position in target) for a, b in links)
    )


def _replace_words(pair: Record, templates: dict[Link, str]) -> Record:
    """Replace both words of each link with its template, in which `{}` stands for the word."""
    sides = []
    for side, text in enumerate(pair):
        edits = []
        for link, template in templates.items():
            start, end = link[side].start, link[side].end
            edits.append((start, end, template.format(text[start:end])))
        sides.append(apply_edits(text, edits))
    return tuple(sides)
