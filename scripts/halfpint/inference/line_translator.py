"""Translate lines of text: split them into sentences, mask spans, search, unmask, and rejoin.

A span is text that must be copied unchanged, such as a tag, URL or number. Its mask is what the
model sees in its place: the same text, a placeholder piece such as `⟦0⟧`, or nothing. A masking
chooses a mask for each span of a sentence, and unmasking puts the spans back in a hypothesis.

Validation uses this code too, so that a checkpoint is selected on the output that users get.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.native import NativeEngine
from halfpint.inference.sentence_translator import (
    NBest,
    SearchOptions,
    Translation,
    translate_sentences,
)
from halfpint.inference.span_alignment import SpanAligner
from halfpint.inference.thread_pool import poll
from halfpint.text.masking import MaskedSentence, candidate_maskings
from halfpint.text.preprocessing import is_ready, oov_characters, preprocess_line
from halfpint.text.sentences import Sentence, join_sentences
from halfpint.text.spans import is_plain
from halfpint.text.unmasking import is_valid, locate_masks, restore_spans, strip_markup

__all__ = ["LineTranslator", "Translation"]

MAX_DAG_TOKENS = 300  # Masks that are spelled in bytes can make a sentence several times as long.


@dataclass(frozen=True)
class LineTranslator:
    """A `LineTranslator` adds pre- and post-processing to an engine, which sees only token ids."""

    engine: Engine
    model: ModelFile
    batch_size: int
    beam: int = 1
    scores: bool = False  # Whether greedy search computes scores, which costs a softmax per step.

    def translate(self, lines: Iterable[str]) -> list[str]:
        return [n_best[0].text for n_best in self.n_best(lines)]

    def n_best(self, lines: Iterable[str]) -> list[NBest]:
        """Return each line's distinct translations. The engine may run batches on its threads."""
        sources = list(lines)

        def translate_batch(indices: list[int]) -> list[NBest]:
            poll()
            return self._translate_lines([sources[index] for index in indices])

        return self.engine.map_batches(sources, self.batch_size, translate_batch)

    def _translate_lines(self, lines: list[str]) -> list[NBest]:
        language, vocabulary = self.model.source_language, self.model.vocabulary
        split = {  # A ready line skips this, as it is a sentence and has no spans.
            line: preprocess_line(line, language, vocabulary)
            for line in lines
            if self.beam > 1 or not is_ready(line, vocabulary)
        }
        ready = [line for line in dict.fromkeys(lines) if line not in split]
        sentences = [sentence for parts in split.values() for sentence in parts if sentence.text]
        outputs = self._search(ready) if ready else {}
        by_line = {line: _strip_markup(outputs[line], line) for line in ready}
        n_bests = iter(self._translate_sentences(sentences) if sentences else ())
        by_line |= {line: _join_line(line, parts, n_bests) for line, parts in split.items()}
        return [by_line[line] for line in lines]

    def _translate_sentences(self, sentences: list[Sentence]) -> list[NBest]:
        """Return an n-best list per sentence, trying its maskings until the model keeps its masks.

        Each round is one batched search. Sentences with no spans take part only in the first.
        """
        # These three are keyed by sentence index, and hold only the sentences that have spans.
        untried = {i: self._maskings(s) for i, s in enumerate(sentences) if s.spans}
        unmasked: dict[int, NBest] = {}
        failed: dict[int, tuple[MaskedSentence, Translation]] = {}

        outputs: dict[str, NBest] = {}  # By input text, so that none is searched twice.
        inputs = [sentence.text for sentence in sentences if not sentence.spans]
        inputs += [maskings[0].text for maskings in untried.values()]
        while inputs:
            outputs |= self._search([text for text in dict.fromkeys(inputs) if text not in outputs])
            to_retry = {}
            for i, (masked, *later_maskings) in untried.items():
                if n_best := self._unmask_or_discard(masked, outputs[masked.text]):
                    unmasked[i] = n_best
                elif later_maskings:
                    to_retry[i] = later_maskings
                else:
                    failed[i] = masked, outputs[masked.text][0]
            untried = to_retry
            inputs = [maskings[0].text for maskings in untried.values()]

        if failed:
            repaired = self._reinsert_missing_spans(list(failed.values()))
            unmasked |= {i: [best] for i, best in zip(failed, repaired, strict=True)}
        return [
            unmasked[i] if sentence.spans else _strip_markup(outputs[sentence.text], sentence.text)
            for i, sentence in enumerate(sentences)
        ]

    def _maskings(self, sentence: Sentence) -> list[MaskedSentence]:
        """Return the maskings to try. A DAG skips very long ones, as its time grows so steeply."""
        vocabulary = self.model.vocabulary
        *maskings, fallback = candidate_maskings(sentence, vocabulary)
        if self.model.architecture.upsample:
            maskings = [m for m in maskings if len(vocabulary.encode(m.text)) <= MAX_DAG_TOKENS]
        return [*maskings, fallback]

    def _unmask_or_discard(self, masked: MaskedSentence, n_best: NBest) -> NBest:
        """Unmask an n-best list, discarding hypotheses that lost, added or misordered a mask."""
        kept, oov = [], oov_characters(masked.sentence.text, self.model.vocabulary)
        for text, score in n_best:
            aligned = locate_masks(masked, text, oov)
            if is_valid(masked.sentence, aligned):
                kept.append(Translation(restore_spans(masked.sentence, aligned), score))
        return kept

    def _reinsert_missing_spans(
        self, failures: list[tuple[MaskedSentence, Translation]]
    ) -> Iterator[Translation]:
        """Yield each translation unmasked, with the spans it lacks placed by word alignment."""
        vocabulary = self.model.vocabulary
        aligners = [SpanAligner(masked, best.text, vocabulary) for masked, best in failures]
        pairs = [pair for aligner in aligners for pair in aligner.pairs_to_score()]
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        scores = iter(self.engine.log_probabilities(sources, targets, batch_size=self.batch_size))
        for (masked, best), aligner in zip(failures, aligners, strict=True):
            yield Translation(restore_spans(masked.sentence, aligner.align(scores)), best.score)

    def _search(self, texts: list[str]) -> dict[str, NBest]:
        """Run greedy or beam search, and map each text to its post-processed n-best list."""
        engine, options = self.engine, SearchOptions(self.batch_size, self.beam, self.scores)
        if isinstance(engine, NativeEngine) and engine.has_tokenizer:
            n_bests = engine.translate_sentences(texts, self.model, options)
        else:
            n_bests = translate_sentences(engine, texts, self.model, options)
        return dict(zip(texts, n_bests, strict=True))


def _strip_markup(n_best: NBest, source: str) -> NBest:
    """Delete hallucinated markup from the translations of a source that has no spans."""
    if len(n_best) == 1 and is_plain(n_best[0].text):
        return n_best
    return [Translation(strip_markup(text) or source, score) for text, score in n_best]


def _join_line(line: str, sentences: list[Sentence], n_bests: Iterator[NBest]) -> NBest:
    """Return a line's n-best list, whose entry n joins entry n of each of its sentences.

    This consumes one item of `n_bests` for each sentence that has text.
    """
    by_sentence = [next(n_bests) if sentence.text else [] for sentence in sentences]
    if not any(by_sentence):
        return [Translation(" ".join(line.splitlines()), 0.0)]
    has_one_hypothesis = len(sentences) == 1 and len(by_sentence[0]) == 1
    if has_one_hypothesis and not (sentences[0].prefix or sentences[0].suffix):
        return by_sentence[0]
    by_text: dict[str, Translation] = {}  # Different tokens can spell the same text.
    for n in range(max(map(len, by_sentence))):
        parts = [n_best[min(n, len(n_best) - 1)] if n_best else None for n_best in by_sentence]
        text = join_sentences(sentences, [part.text if part else "" for part in parts])
        scores = [part.score for part in parts if part]
        by_text.setdefault(text, Translation(text, sum(scores) / len(scores)))
    return list(by_text.values())
