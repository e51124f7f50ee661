"""Finding a place for each span that a model lost, or never saw.

Any engine can tell what a source word became: without that word, its translation is less likely.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import Ids
from halfpint.text.masking import Draft, Mask, Place
from halfpint.text.spans import UNSPACED, WORDLESS, tag_partners

MIN_INFLUENCE = 3  # In nats, for a word to count as the translation of a stand-in.

Scorer = Callable[[list[Ids], list[Ids]], list[list[float]]]

_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+(?:['’.,:][^\W{UNSPACED}]+)*")


class Placing:
    """One sentence's. It asks its `questions`, and makes the `draft` whole from their answers."""

    def __init__(self, mask: Mask, draft: Draft, vocabulary: Vocabulary) -> None:
        self._sentence, self._mask, self._vocabulary = mask.sentence, mask, vocabulary
        self._draft = _keeping_translated_numbers(mask, draft)
        self._target = vocabulary.encode(draft.text)
        self._words = [word.span() for word in _WORD.finditer(mask.text)]
        self._lost = [index for index, place in enumerate(self._draft.places) if not place]
        near = {
            word
            for index in self._lost
            for word in (self._own(index), self._neighbour(index)[1])
            if word
        }
        self._asked = sorted(near) if self._target else []
        self._influence: dict[Place, dict[Place, float]] = {}

    def questions(self) -> Iterator[tuple[Ids, Ids]]:
        """The translation, after the whole source and after the source less a word."""
        text = self._mask.text
        for start, end in [(0, 0), *self._asked] if self._asked else []:
            source = self._vocabulary.encode(" ".join(f"{text[:start]} {text[end:]}".split()))
            yield [*source, EOS], [*self._target, EOS]

    def draft(self, answers: Iterator[list[float]]) -> Draft:
        if self._asked:
            self._weigh(next(answers), [next(answers) for _ in self._asked])
        places, spans = list(self._draft.places), self._sentence.spans
        for index in self._lost:
            if spans[index].kind not in WORDLESS:
                places[index] = self._rendering(index, places)
        for index in self._lost:
            if not places[index]:
                point = self._beside_a_neighbour(index, places)
                places[index] = point, point
        for ordered in (
            [index for index, span in enumerate(spans) if span.kind == "tag"],
            [index for index, span in enumerate(spans) if span.is_positional],
        ):
            in_turn = sorted(filter(None, (places[index] for index in ordered)))
            for index, place in zip(ordered, in_turn, strict=True):
                places[index] = place
        return self._draft._replace(places=places)

    def _own(self, index: int) -> Place | None:
        stand_in = self._mask.stand_ins[index]
        return (stand_in.start, stand_in.end) if stand_in.text else None

    def _neighbour(self, index: int) -> tuple[bool, Place | None]:
        """Whether a span goes before a word or after it, and which. At an end, it stays there."""
        span, source = self._sentence.spans[index], self._sentence.text
        own = self._mask.stand_ins[index]
        before = max((word for word in self._words if word[1] <= own.start), default=None)
        after = min((word for word in self._words if word[0] >= own.end), default=None)
        if (partner := tag_partners(self._sentence.spans).get(index)) is not None:
            leads = partner > index
        elif span.kind in WORDLESS:
            leads = source[span.start - 1 : span.start] in ("", " ")
        else:
            leads = bool(_WORD.match(source[span.end :].lstrip()))
        leads = bool(after) and (leads or not before)
        at_an_end = span.kind not in WORDLESS and not (before and after)
        return leads, None if at_an_end else after if leads else before

    def _weigh(self, whole: list[float], each: list[list[float]]) -> None:
        decode, text = self._vocabulary.decode, self._draft.text
        lengths = (len(decode(self._target[: count + 1])) for count in range(len(self._target)))
        ends = list(accumulate(lengths, max))  # Of each piece, in the text.
        pieces_of = {
            word.span(): slice(bisect_right(ends, word.start()), bisect_left(ends, word.end()) + 1)
            for word in _WORD.finditer(text)
        }
        for asked, without in zip(self._asked, each, strict=True):
            self._influence[asked] = {
                word: sum(whole[pieces]) - sum(without[pieces])
                for word, pieces in pieces_of.items()
            }

    def _translation_of(self, word: Place | None) -> Place | None:
        influence = self._influence.get(word) if word else None
        return max(influence, key=influence.__getitem__) if influence else None

    def _rendering(self, index: int, places: list[Place | None]) -> Place | None:
        """The word that the model wrote for a stand-in, as `zwei` for `2`."""
        own = self._own(index)
        if not (own and (word := self._translation_of(own))) or self._covering(word, places):
            return None
        return word if self._influence[own][word] > MIN_INFLUENCE else None

    def _beside_a_neighbour(self, index: int, places: list[Place | None]) -> int:
        leads, neighbour = self._neighbour(index)
        if neighbour:
            stands_in = (own for other, own in enumerate(places) if self._own(other) == neighbour)
            anchor = next(stands_in, None) or self._translation_of(neighbour) or (0, 0)
        else:
            words = [word.span() for word in _WORD.finditer(self._draft.text)] or [(0, 0)]
            anchor = words[0 if leads else -1]
        return (self._covering(anchor, places) or anchor)[0 if leads else 1]

    def _covering(self, word: Place, places: list[Place | None]) -> Place | None:
        """The word, grown over all that is spoken for and overlaps it, if anything does."""
        taken = [*filter(None, places), *((own.start, own.end) for own in self._draft.strays)]
        overlapping = [(start, end) for start, end in taken if start < word[1] and word[0] < end]
        if not overlapping:
            return None
        starts, ends = zip(word, *overlapping, strict=True)
        return min(starts), max(ends)


def place_spans(placings: Sequence[Placing], score: Scorer) -> list[Draft]:
    questions = [question for placing in placings for question in placing.questions()]
    answers = iter(score([source for source, _ in questions], [target for _, target in questions]))
    return [placing.draft(answers) for placing in placings]


def _keeping_translated_numbers(mask: Mask, draft: Draft) -> Draft:
    """A stray number may translate a word, as `12` does `twelve`, unless it echoes a stand-in."""
    given = tuple(own.text for own in mask.stand_ins if own.text)
    strays = [own for own in draft.strays if own.kind != "number" or own.text.startswith(given)]
    return draft._replace(strays=strays)
