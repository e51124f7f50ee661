"""Define a translation with its score and origin, and join those of a text's parts."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from halfpint.inference.decoding import Decoding
from halfpint.inference.word_alignment import Link, SentenceWords, Word, align_line

Origin = Literal["model", "memory", "mixed"]  # A mixed line has sentences from both.


class Translation(NamedTuple):
    """A `Translation` is the output text for a line, with the model's score."""

    text: str
    score: float  # The mean log-probability per token, or 0 for a line that was passed through.

    @property
    def origin(self) -> Origin:
        return "model"


class Recalled(Translation):
    """A `Recalled` translation comes from the translation memory."""

    origin = "memory"


class PartlyRecalled(Translation):
    origin = "mixed"


class AlignedTranslation(NamedTuple):
    """An `AlignedTranslation` has its words' confidences, and their links to the source's words."""

    text: str
    score: float
    origin: Origin
    words: list[Word]
    alignment: list[Link] | None  # None if the model was trained without guided alignment.


class Candidate(NamedTuple):
    """A `Candidate` is an entry of an n-best list, for a sentence or for a whole text."""

    text: str
    score: float
    origin: Origin = "model"
    decoding: Decoding | None = None  # That of a traced search, until the spans are restored.
    sentences: Sequence[SentenceWords] = ()  # Only if the words were asked for.

    def to_translation(self) -> Translation:
        kinds = {"model": Translation, "memory": Recalled, "mixed": PartlyRecalled}
        return kinds[self.origin](self.text, self.score)

    def to_aligned(self, source: str, *, has_links: bool) -> AlignedTranslation:
        words, links = align_line(source, self.text, self.sentences)
        return AlignedTranslation(
            self.text, self.score, self.origin, words, links if has_links else None
        )


NBest = list[Candidate]  # The best comes first.


def _combine(text: str, parts: Sequence[Candidate]) -> Candidate:
    """Return the candidate that these parts were joined into, with their mean score."""
    # A part that was passed through has no score, and no origin.
    origins = {part.origin for part in parts if part.score or part.origin != "model"} or {"model"}
    scores = [part.score for part in parts if part.score]
    return Candidate(
        text,
        sum(scores) / len(scores) if scores else 0.0,
        "mixed" if len(origins) > 1 else origins.pop(),
        sentences=[sentence for part in parts for sentence in part.sentences],
    )


def join_n_bests(n_bests: Sequence[NBest], join: Callable[[list[str]], str]) -> NBest:
    """Return the n-best list whose entry n joins entry n of each part, or its last."""
    by_text: dict[str, Candidate] = {}  # Different tokens can spell the same text.
    for n in range(max(map(len, n_bests), default=1)):
        parts = [n_best[min(n, len(n_best) - 1)] for n_best in n_bests]
        text = join([part.text for part in parts])
        by_text.setdefault(text, _combine(text, parts))
    return list(by_text.values())
