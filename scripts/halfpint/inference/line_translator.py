"""Translate lines of text: split them into sentences, mask spans, search, unmask, and rejoin.

A span is text that must be copied unchanged, such as a tag, URL or number. Its mask is what the
model sees in its place: the same text, a placeholder piece such as `⟦0⟧`, or nothing. A masking
chooses a mask for each span of a sentence, and unmasking puts the spans back in a hypothesis.

Validation uses this code too, so that a checkpoint is selected on the output that users get.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.native import NativeEngine
from halfpint.inference.sentence_translator import SearchOptions, translate_sentences
from halfpint.inference.span_alignment import SpanAligner
from halfpint.inference.thread_pool import poll
from halfpint.inference.translation import NBest, Recalled, Translation, join_n_bests
from halfpint.text.framing import match_ending, pair_marks, unframe
from halfpint.text.glossary import Glossary
from halfpint.text.icu import parse_message
from halfpint.text.masking import MaskedSentence, candidate_maskings
from halfpint.text.preprocessing import clean_line, is_ready, oov_characters, preprocess_line
from halfpint.text.sentences import Sentence, join_sentences
from halfpint.text.spans import find_declared_code, lacks_markup
from halfpint.text.truecasing import capitalize, lowercase_label
from halfpint.text.unmasking import is_valid, locate_masks, restore_spans, strip_markup

MAX_DAG_TOKENS = 300  # Masks that are spelled in bytes can make a sentence several times as long.
_MARKER = re.compile(r"</?\d+/?>")  # It stands for a document's inline code.


class _Plan(NamedTuple):
    """A `_Plan` lists a text's sentences, and builds its n-best list from theirs."""

    sentences: list[Sentence]
    finish: Callable[[Iterator[NBest]], NBest]  # It consumes one item for each sentence.


def _join_plans(plans: list[_Plan], join: Callable[[list[str]], str]) -> _Plan:
    sentences = [sentence for plan in plans for sentence in plan.sentences]
    return _Plan(sentences, lambda n_bests: join_n_bests([p.finish(n_bests) for p in plans], join))


@dataclass(frozen=True)
class LineTranslator:
    """A `LineTranslator` adds pre- and post-processing to an engine, which sees only token ids."""

    engine: Engine
    model: ModelFile
    batch_size: int
    beam: int = 1
    scores: bool = False  # Whether greedy search computes scores, which costs a softmax per step.
    glossary: Glossary | None = None
    memory: Mapping[str, str] = field(default_factory=dict)  # Approved translations, by source.
    in_document: bool = False  # Whether the lines are a document's segments, with its markers.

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
        vocabulary, glossary = self.model.vocabulary, self.glossary
        distinct_lines = dict.fromkeys(lines)
        plans = {  # A ready line needs none, as it is a sentence and has no spans.
            line: self._plan(line)
            for line in distinct_lines
            if self.beam > 1
            or not is_ready(line, vocabulary)
            or line in self.memory
            or (glossary and glossary.find_terms(line))
        }
        ready = [line for line in distinct_lines if line not in plans]
        outputs = self._search(ready) if ready else {}
        by_line = {line: self._end_like(line, _strip_markup(outputs[line], line)) for line in ready}
        if plans:
            sentences = [sentence for plan in plans.values() for sentence in plan.sentences]
            n_bests = iter(self._translate_sentences(sentences))
            by_line |= {line: plan.finish(n_bests) for line, plan in plans.items()}
        return [by_line[line] for line in lines]

    def _plan(self, line: str) -> _Plan:
        """Decide which sentences of a line the model must translate."""
        language, vocabulary = self.model.source_language, self.model.vocabulary
        text = clean_line(line, vocabulary)
        if recalled := self._recall(text):
            return _Plan([], lambda _: recalled)
        if "{" in text and (message := parse_message(line)):
            return _join_plans(list(map(self._plan, message.parts)), message.join)

        frame = unframe(text, language, vocabulary)
        if recalled := self._recall(frame.text):
            return _Plan(
                [], lambda _: join_n_bests([recalled], lambda texts: frame.restore(*texts))
            )
        terms = self.glossary.find_terms(frame.text) if self.glossary else []
        text = frame.text if terms else lowercase_label(frame.text, vocabulary)
        sentences = preprocess_line(text, language, vocabulary, terms)
        if not terms and not any(sentence.text for sentence in sentences):
            return _Plan([], lambda _: [Translation(" ".join(line.splitlines()), 0.0)])

        def join(translations: list[str]) -> str:
            joined = join_sentences(sentences, translations)
            for start, end in find_declared_code(line):  # Its spaces are not ours to normalize.
                joined = joined.replace(clean_line(line[start:end], vocabulary), line[start:end], 1)
            joined = joined if text[0] == frame.text[0] else capitalize(joined)
            return frame.restore(pair_marks(joined, text + "".join(term.target for term in terms)))

        originals = _original_texts(frame.text, sentences)
        return _join_plans(list(map(self._plan_sentence, sentences, originals)), join)

    def _plan_sentence(self, sentence: Sentence, original: str) -> _Plan:
        known = self._recall(original) if sentence.text else [Translation("", 0.0)]
        if known:
            return _Plan([], lambda _: known)
        return _Plan([sentence], lambda n_bests: self._end_like(sentence.text, next(n_bests)))

    def _end_like(self, source: str, n_best: NBest) -> NBest:
        """Drop the full stop that a model adds to a document's heading or label."""
        if not self.in_document:
            return n_best
        return [Translation(match_ending(text, source), score) for text, score in n_best]

    def _recall(self, source: str) -> NBest:
        return [Recalled(self.memory[source], 0.0)] if source in self.memory else []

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
        if self.in_document and all(_MARKER.fullmatch(span.text) for span in sentence.spans):
            return [fallback]  # A model has seen no such tags, and masks make it split words badly.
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


def _original_texts(line: str, sentences: list[Sentence]) -> Iterator[str]:
    """Yield each sentence as the line has it, before its case or its punctuation was changed."""
    lengths = [len(s.prefix) + len(s.text) + len(s.suffix) for s in sentences]
    has_same_offsets = sum(lengths) == len(line)
    for sentence, end in zip(sentences, accumulate(lengths), strict=True):
        end -= len(sentence.suffix)
        yield line[end - len(sentence.text) : end] if has_same_offsets else sentence.text


def _strip_markup(n_best: NBest, source: str) -> NBest:
    """Delete hallucinated markup from the translations of a source that has no spans."""
    if len(n_best) == 1 and lacks_markup(n_best[0].text):
        return n_best
    return [Translation(strip_markup(text) or source, score) for text, score in n_best]
