"""Translate lines of text: split them into sentences, mask spans, search, unmask, and rejoin.

Validation uses this code too, so that a checkpoint is selected on the output that users get.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS
from halfpint.inference.engine import Engine, Hypothesis
from halfpint.inference.span_alignment import SpanAligner
from halfpint.text import unmasking
from halfpint.text.masking import MaskedSentence, candidate_maskings
from halfpint.text.normalize import normalize
from halfpint.text.preprocessing import preprocess_line, protected_characters
from halfpint.text.repetition import has_repeated_tokens, is_very_short, remove_repetitions
from halfpint.text.sentences import Sentence, join_sentences, short_language_code


class Translation(NamedTuple):
    """`score` is the mean log-probability per token, or 0 for a line that was passed through."""

    text: str
    score: float


NBest = list[Translation]  # The best translation comes first.


@dataclass(frozen=True)
class LineTranslator:
    """Wrap an engine, which maps token ids to token ids, in all pre- and post-processing."""

    engine: Engine
    model: ModelFile
    batch_size: int
    beam: int = 1
    scores: bool = False

    def translate(self, lines: Iterable[str]) -> list[str]:
        return [n_best[0].text for n_best in self.n_best(lines)]

    def n_best(self, lines: Iterable[str]) -> list[NBest]:
        """Return each line's distinct translations. The engine may run batches on its threads."""
        sources = list(lines)

        def translate_batch(indices: list[int]) -> list[NBest]:
            language, vocabulary = self.model.source_language, self.model.vocabulary
            split = {i: preprocess_line(sources[i], language, vocabulary) for i in indices}
            sentences = [sentence for i in indices for sentence in split[i] if sentence.text]
            n_bests = iter(self._translate_sentences(sentences))
            return [_join_line(sources[i], split[i], n_bests) for i in indices]

        return self.engine.map_batches(sources, self.batch_size, translate_batch)

    def _translate_sentences(self, sentences: list[Sentence]) -> list[NBest]:
        """Return an n-best list per sentence, from its first masking that gives a valid one.

        Each round is one batched search, for the next masking of every sentence that still fails.
        """
        with_spans = [i for i, sentence in enumerate(sentences) if sentence.spans]
        untried = {i: candidate_maskings(sentences[i], self.model.vocabulary) for i in with_spans}
        plain = [sentence.text for sentence in sentences if not sentence.spans]
        searched: dict[str, NBest] = {}  # The key is the model's input.
        restored: dict[int, NBest] = {}
        failed: dict[int, MaskedSentence] = {}
        while untried or (plain and not searched):
            current = {i: maskings.pop(0) for i, maskings in untried.items()}
            inputs = dict.fromkeys([*plain, *(masked.text for masked in current.values())])
            searched |= self._search([text for text in inputs if text not in searched])
            for i, masked in current.items():
                restored[i] = list(self._restore_valid(masked, searched[masked.text]))
                if not restored[i] and not untried[i]:
                    failed[i] = masked
            untried = {i: rest for i, rest in untried.items() if rest and not restored[i]}
        if failed:
            best = [(masked, searched[masked.text][0]) for masked in failed.values()]
            restored |= zip(failed, self._align_spans(best), strict=True)
        return [
            restored.get(i) or _strip_markup(searched[sentence.text], sentence.text)
            for i, sentence in enumerate(sentences)
        ]

    def _restore_valid(self, masked: MaskedSentence, n_best: NBest) -> Iterator[Translation]:
        """Yield, with their spans restored, the hypotheses in which every mask came through."""
        for text, score in n_best:
            if unmasking.is_valid(masked.sentence, aligned := self._locate_masks(masked, text)):
                yield Translation(unmasking.restore_spans(masked.sentence, aligned), score)

    def _align_spans(self, failures: list[tuple[MaskedSentence, Translation]]) -> Iterator[NBest]:
        """Yield each invalid hypothesis, as a 1-best list, with its missing spans reinserted."""
        aligners = [
            SpanAligner(masked, self._locate_masks(masked, best.text), self.model.vocabulary)
            for masked, best in failures
        ]
        pairs = [pair for aligner in aligners for pair in aligner.pairs_to_score()]
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        scores = iter(self.engine.log_probabilities(sources, targets, batch_size=self.batch_size))
        for (masked, best), aligner in zip(failures, aligners, strict=True):
            text = unmasking.restore_spans(masked.sentence, aligner.align(scores))
            yield [Translation(text, best.score)]

    def _locate_masks(self, masked: MaskedSentence, hypothesis: str) -> unmasking.AlignedHypothesis:
        unseen = protected_characters(masked.sentence.text, self.model.vocabulary)
        return unmasking.locate_masks(masked, hypothesis, unseen)

    def _search(self, texts: list[str]) -> dict[str, NBest]:
        """Run greedy or beam search, and map each text to its detokenized n-best list."""
        sources = [[*self.model.vocabulary.encode(text), EOS] for text in texts]
        n_bests: Iterable[Sequence[Hypothesis]]
        if self.beam > 1:
            n_bests = self.engine.n_best(sources, batch_size=self.batch_size, beam=self.beam)
        else:
            greedy = partial(self.engine.translate, batch_size=self.batch_size, beam=1)
            n_bests = zip(greedy(sources, scores=self.scores))
        return {
            text: [self._detokenize(hypothesis, text) for hypothesis in n_best]
            for text, n_best in zip(texts, n_bests, strict=True)
        }

    def _detokenize(self, hypothesis: Hypothesis, source: str) -> Translation:
        """Return the hypothesis as text with no repetitions, or the source if no text is left."""
        # Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
        text = normalize(self.model.vocabulary.decode(hypothesis.ids).replace("\ufffd", ""))
        if is_very_short(source) or has_repeated_tokens(hypothesis.ids):
            text = remove_repetitions(text, source, short_language_code(self.model.target_language))
        return Translation(text or source, hypothesis.score)


def _strip_markup(n_best: NBest, source: str) -> NBest:
    """Delete hallucinated markup from the translations of a source that has no spans."""
    return [Translation(unmasking.strip_markup(text) or source, score) for text, score in n_best]


def _join_line(line: str, sentences: list[Sentence], n_bests: Iterator[NBest]) -> NBest:
    """Return a line's n-best list, whose entry n joins entry n of each of its sentences.

    This consumes one item of `n_bests` for each sentence that has text.
    """
    lists = [next(n_bests) if sentence.text else [] for sentence in sentences]
    if not any(lists):
        return [Translation(" ".join(line.splitlines()), 0.0)]
    if len(lists) == len(lists[0]) == 1 and not (sentences[0].prefix or sentences[0].suffix):
        return lists[0]
    by_text: dict[str, Translation] = {}  # Different tokens can spell the same text.
    for n in range(max(map(len, lists))):
        parts = [n_best[min(n, len(n_best) - 1)] if n_best else None for n_best in lists]
        text = join_sentences(sentences, [part.text if part else "" for part in parts])
        scores = [part.score for part in parts if part]
        by_text.setdefault(text, Translation(text, sum(scores) / len(scores)))
    return list(by_text.values())
