"""Lines in, translations out. Validation calls it too, so a model is chosen on what users get."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from halfpint.engine import Engine, Hypothesis
from halfpint.modelfile import ModelFile
from halfpint.text.loops import is_terse, without_loops
from halfpint.text.masking import Draft, Mask, is_sound, locate, restore, without_markup
from halfpint.text.normalize import has_letters, normalize
from halfpint.text.sentences import Sentence, join_sentences, split_sentences
from halfpint.translation import Translation
from halfpint.translation.attempts import attempts
from halfpint.translation.casing import recased
from halfpint.translation.placing import Placing, place_spans
from halfpint.vocab import EOS

MAX_SENTENCE_PIECES = 200
MAX_PIECES_A_CHARACTER = 5  # Its four bytes, and the start of a word.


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
        split = list(map(self._sentences, lines))
        wanted = [sentence for own in split for sentence in own if sentence.text]
        found = iter(self._translated(wanted))
        return [
            _joined(line, own, [next(found) if sentence.text else [] for sentence in own])
            for line, own in zip(lines, split, strict=True)
        ]

    def _sentences(self, line: str) -> list[Sentence]:
        if not has_letters(line):
            return []  # Given `***` or `42`, a model invents a sentence.
        vocabulary, line = self.model.vocabulary, normalize(line)
        if (unseen := vocabulary.unseen(line)) and "’" in unseen:
            unseen = vocabulary.unseen(line := line.replace("’", "'"))
        sentences = split_sentences(line, self.model.source_language, unseen, self._too_long)
        return [recased(sentence, vocabulary) for sentence in sentences]

    def _too_long(self, text: str) -> bool:
        most = len(text) + 1 if text.isascii() else MAX_PIECES_A_CHARACTER * len(text)
        return most > MAX_SENTENCE_PIECES < len(self.model.vocabulary.encode(text))

    def _translated(self, sentences: list[Sentence]) -> list[list[Translation]]:
        found: dict[int, list[Translation]] = {}
        tried = {
            index: attempts(own, self.model.vocabulary) if own.spans else [Mask(own.text, [])]
            for index, own in enumerate(sentences)
        }
        searched: dict[str, list[Translation]] = {}
        placings: dict[int, tuple[Placing, float]] = {}
        while tried:  # Each round is one search, for all the sentences that are left.
            new = list(
                dict.fromkeys(own[0].text for own in tried.values() if own[0].text not in searched)
            )
            searched |= zip(new, self._search(new), strict=True)
            for index, (mask, *rest) in list(tried.items()):
                sentence, outputs = sentences[index], searched[mask.text]
                if sound := self._sound(sentence, mask, outputs):
                    found[index] = sound
                elif rest:
                    tried[index] = rest
                    continue
                else:
                    draft = self._draft(sentence, mask, outputs[0])
                    placing = Placing(sentence, mask, draft, self.model.vocabulary)
                    placings[index] = placing, outputs[0].score
                del tried[index]
        if placings:
            score = partial(self.engine.log_probabilities, batch_size=self.batch_size)
            drafts = place_spans([placing for placing, _ in placings.values()], score)
            for (index, (_, own)), draft in zip(placings.items(), drafts, strict=True):
                found[index] = [Translation(restore(sentences[index], draft), own)]
        return [found[index] for index in range(len(sentences))]

    def _sound(
        self, sentence: Sentence, mask: Mask, outputs: list[Translation]
    ) -> list[Translation]:
        if not sentence.spans:
            return [
                Translation(without_markup(text) or mask.text, score) for text, score in outputs
            ]
        drafts = [(self._draft(sentence, mask, own), own.score) for own in outputs]
        return [
            Translation(restore(sentence, draft), score)
            for draft, score in drafts
            if is_sound(sentence, draft)
        ]

    def _draft(self, sentence: Sentence, mask: Mask, output: Translation) -> Draft:
        return locate(mask, output.text, self.model.vocabulary.unseen(sentence.text))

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
        ids = hypothesis.ids
        # Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
        text = normalize(self.model.vocabulary.decode(ids).replace("\ufffd", ""))
        # The search for loops is slow, and a loop has a piece three times.
        if is_terse(source) or _has_thrice(ids):
            text = without_loops(text, source)
        return Translation(text or source, hypothesis.score)


def _has_thrice(ids: list[int]) -> bool:
    if len(ids) - len(set(ids)) < 2:
        return False
    ordered = sorted(ids)
    return any(map(int.__eq__, ordered, islice(ordered, 2, None)))


def _joined(
    line: str, sentences: list[Sentence], found: list[list[Translation]]
) -> list[Translation]:
    if not any(found):
        return [Translation(" ".join(line.splitlines()), 0.0)]
    by_text: dict[str, Translation] = {}  # Different pieces can spell the same text.
    for rank in range(max(map(len, found))):
        chosen = [own[min(rank, len(own) - 1)] if own else None for own in found]
        text = join_sentences(sentences, [own.text if own else "" for own in chosen])
        scores = [own.score for own in chosen if own]
        by_text.setdefault(text, Translation(text, sum(scores) / len(scores)))
    return list(by_text.values())
