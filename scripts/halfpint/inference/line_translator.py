"""Lines in, translations out. Validation calls it too, so a model is chosen on what users get."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS
from halfpint.inference.attempts import attempts
from halfpint.inference.engine import Engine, Hypothesis, Ids
from halfpint.inference.preprocessing import protected_characters, sentences_of
from halfpint.inference.span_alignment import Placing, place_spans
from halfpint.text.loops import is_terse, without_loops
from halfpint.text.masking import Draft, Mask, is_sound, locate
from halfpint.text.normalize import normalize
from halfpint.text.restoring import restore, without_markup
from halfpint.text.sentences import Sentence, bare_code, join_sentences
from halfpint.text.spans import is_plain


class Translation(NamedTuple):
    text: str
    score: float  # Mean log-probability per piece; 0 for a line that was passed through.


@dataclass(frozen=True)
class LineTranslator:
    engine: Engine
    model: ModelFile
    batch_size: int
    beam: int = 1
    scores: bool = False

    def texts(self, lines: Iterable[str]) -> list[str]:
        return [own[0].text for own in self.n_best(lines)]

    def n_best(self, lines: Iterable[str]) -> list[list[Translation]]:
        """Distinct, and best first. Entry n of a line joins entry n of each of its sentences."""
        texts = list(lines)
        return self.engine.share_out(
            texts, self.batch_size, lambda batch: self._lines([texts[index] for index in batch])
        )

    def _lines(self, lines: list[str]) -> list[list[Translation]]:
        split = [
            sentences_of(line, self.model.source_language, self.model.vocabulary) for line in lines
        ]
        found = iter(self._translated([own for line in split for own in line if own.text]))
        return [_joined(line, own, found) for line, own in zip(lines, split, strict=True)]

    def _translated(self, sentences: list[Sentence]) -> list[list[Translation]]:
        """Each round is one search, for the next form of all the sentences that are left."""
        vocabulary = self.model.vocabulary
        forms = {
            index: attempts(own, vocabulary) for index, own in enumerate(sentences) if own.spans
        }
        plain = [own.text for own in sentences if not own.spans]
        outputs: dict[str, list[Translation]] = {}  # By the text that was searched.
        found: dict[int, list[Translation]] = {}
        unsound: dict[int, Mask] = {}
        while forms or (plain and not outputs):
            masks = {index: left.pop(0) for index, left in forms.items()}
            asked = dict.fromkeys([*plain, *(mask.text for mask in masks.values())])
            texts = [text for text in asked if text not in outputs]
            outputs |= zip(texts, self._search(texts), strict=True)
            found |= {index: self._sound(mask, outputs[mask.text]) for index, mask in masks.items()}
            unsound |= {
                index: masks[index] for index in forms if not (found[index] or forms[index])
            }
            forms = {index: left for index, left in forms.items() if left and not found[index]}
        if unsound:
            best = [(mask, outputs[mask.text][0]) for mask in unsound.values()]
            found |= zip(unsound, ([own] for own in self._placed(best)), strict=True)
        return [
            found[index] if own.spans else _unmarked(outputs[own.text], own.text)
            for index, own in enumerate(sentences)
        ]

    def _sound(self, mask: Mask, outputs: list[Translation]) -> list[Translation]:
        drafts = [(self._draft(mask, text), score) for text, score in outputs]
        return [
            Translation(restore(mask.sentence, draft), score)
            for draft, score in drafts
            if is_sound(mask, draft)
        ]

    def _placed(self, outputs: list[tuple[Mask, Translation]]) -> Iterator[Translation]:
        vocabulary = self.model.vocabulary
        placings = [Placing(mask, self._draft(mask, own.text), vocabulary) for mask, own in outputs]
        score = partial(self.engine.log_probabilities, batch_size=self.batch_size)
        for (mask, output), draft in zip(outputs, place_spans(placings, score), strict=True):
            yield Translation(restore(mask.sentence, draft), output.score)

    def _draft(self, mask: Mask, text: str) -> Draft:
        return locate(mask, text, protected_characters(mask.sentence.text, self.model.vocabulary))

    def _search(self, texts: list[str]) -> list[list[Translation]]:
        sources = [[*self.model.vocabulary.encode(text), EOS] for text in texts]
        lists: Iterable[Sequence[Hypothesis]]
        if self.beam > 1:
            lists = self.engine.n_best(sources, batch_size=self.batch_size, beam=self.beam)
        else:
            search = partial(self.engine.translate, batch_size=self.batch_size, beam=1)
            lists = zip(search(sources, scores=self.scores))
        return [
            [self._decoded(hypothesis, text) for hypothesis in own]
            for text, own in zip(texts, lists, strict=True)
        ]

    def _decoded(self, hypothesis: Hypothesis, source: str) -> Translation:
        # Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
        text = normalize(self.model.vocabulary.decode(hypothesis.ids).replace("\ufffd", ""))
        if is_terse(source) or _may_loop(hypothesis.ids):
            text = without_loops(text, source, bare_code(self.model.target_language))
        return Translation(text or source, hypothesis.score)


def _may_loop(ids: Ids) -> bool:
    """The search in the text is slow. In a loop, a stretch of pieces begins a third time."""
    if len(ids) - len(set(ids)) < 2:
        return False
    last: dict[int, int] = {}
    for place, piece in enumerate(ids):
        if (
            piece in last
            and ids[last[piece] : place + 1] == ids[place : 2 * place - last[piece] + 1]
        ):
            return True
        last[piece] = place
    return False


def _unmarked(outputs: list[Translation], source: str) -> list[Translation]:
    return [
        own if is_plain(own.text) else Translation(without_markup(own.text) or source, own.score)
        for own in outputs
    ]


def _joined(
    line: str, sentences: list[Sentence], translated: Iterator[list[Translation]]
) -> list[Translation]:
    found = [next(translated) if sentence.text else [] for sentence in sentences]
    if not any(found):
        return [Translation(" ".join(line.splitlines()), 0.0)]
    if len(found) == len(found[0]) == 1 and not (sentences[0].before or sentences[0].after):
        return found[0]
    by_text: dict[str, Translation] = {}  # Different pieces can spell the same text.
    for rank in range(max(map(len, found))):
        chosen = [own[min(rank, len(own) - 1)] if own else None for own in found]
        text = join_sentences(sentences, [own.text if own else "" for own in chosen])
        scores = [own.score for own in chosen if own]
        by_text.setdefault(text, Translation(text, sum(scores) / len(scores)))
    return list(by_text.values())
