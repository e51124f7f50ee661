"""Translate lines of text: split them into sentences, translate those, and rejoin them.

Validation uses this code too, so that a checkpoint is selected on the output that users get.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.protected_search import ProtectedSearch
from halfpint.inference.sentence_translator import SearchOptions
from halfpint.inference.thread_pool import poll
from halfpint.inference.translation import Candidate, NBest, join_n_bests
from halfpint.inference.word_alignment import SentenceWords, unaligned_sentence
from halfpint.text.framing import match_ending, pair_marks, unframe
from halfpint.text.glossary import Glossary
from halfpint.text.icu import Message, parse_message
from halfpint.text.layout import has_layout
from halfpint.text.normalize import normalize
from halfpint.text.preprocessing import clean_line, is_ready, preprocess_line
from halfpint.text.sentences import Sentence, join_sentences
from halfpint.text.spans import find_declared_code
from halfpint.text.truecasing import lowercase_label, restore_capital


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
    words: bool = False  # Whether candidates get their words' confidences and links.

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
        options = SearchOptions(self.batch_size, self.beam, self.scores)
        search = ProtectedSearch(self.engine, self.model, options, self.in_document, self.words)
        sentences = [sentence for plan in plans.values() for sentence in plan.sentences]
        n_bests = iter(search.translate(ready, sentences))
        by_line = {line: self._end_like(line, next(n_bests)) for line in ready}
        by_line |= {line: plan.finish(n_bests) for line, plan in plans.items()}
        return [by_line[line] for line in lines]

    def _plan(self, line: str) -> _Plan:
        """Decide which sentences of a line the model must translate."""
        language, vocabulary = self.model.source_language, self.model.vocabulary
        text = clean_line(line, vocabulary)
        if recalled := self._recall(text):
            return _Plan([], lambda _: recalled)
        if "{" in text and (message := parse_message(line)):
            return self._plan_message(message)

        frame = unframe(text, language, vocabulary)
        if recalled := self._recall(frame.text):
            return _Plan(
                [], lambda _: join_n_bests([recalled], lambda texts: frame.restore(*texts))
            )
        terms = self.glossary.find_terms(frame.text) if self.glossary else []
        text = frame.text if terms else lowercase_label(frame.text, vocabulary)
        sentences = preprocess_line(text, language, vocabulary, terms)
        if not terms and not any(sentence.text for sentence in sentences):
            copy = Candidate(" ".join(line.splitlines()), 0.0, sentences=self._copied_words(line))
            return _Plan([], lambda _: [copy])

        def join(translations: list[str]) -> str:
            joined = join_sentences(sentences, translations)
            for start, end in find_declared_code(line):  # Its spaces are not ours to normalize.
                joined = joined.replace(clean_line(line[start:end], vocabulary), line[start:end], 1)
            joined = restore_capital(joined, frame.text, text)
            return frame.restore(pair_marks(joined, text + "".join(term.target for term in terms)))

        originals = _original_texts(frame.text, sentences)
        return _join_plans(list(map(self._plan_sentence, sentences, originals)), join)

    def _plan_sentence(self, sentence: Sentence, original: str) -> _Plan:
        known = self._recall(original) if sentence.text else [Candidate("", 0.0)]

        def finish(n_bests: Iterator[NBest]) -> NBest:
            n_best = known or self._end_like(sentence.text, next(n_bests))
            if not self.words:
                return n_best
            before, after = map(self._copied_words, (sentence.prefix, sentence.suffix))
            return [x._replace(sentences=[*before, *x.sentences, *after]) for x in n_best]

        return _Plan([] if known else [sentence], finish)

    def _plan_message(self, message: Message) -> _Plan:
        """Plan an ICU message. Its choices are single words, so it gets no links."""
        plan = _join_plans(list(map(self._plan, message.parts)), message.join)

        def without_links(entry: Candidate) -> Candidate:
            words = unaligned_sentence(message.line, entry.text, math.exp(entry.score))
            return entry._replace(sentences=[words])

        if not self.words:
            return plan
        return plan._replace(finish=lambda n_bests: list(map(without_links, plan.finish(n_bests))))

    def _copied_words(self, text: str) -> list[SentenceWords]:
        return [unaligned_sentence(text, text)] if self.words and text.strip() else []

    def _end_like(self, source: str, n_best: NBest) -> NBest:
        """Drop the full stop that a model adds to a document's heading or label."""
        if not self.in_document:
            return n_best
        return [entry._replace(text=match_ending(entry.text, source)) for entry in n_best]

    def recall_with_layout(self, text: str) -> NBest:
        """Return the memory's translation of a whole string with lines or columns, or nothing."""
        inner = text.strip()
        if not (self.memory and has_layout(inner)):
            return []
        before, _, after = text.partition(inner)
        recalled = self._recall(clean_line(inner, self.model.vocabulary), keeps_layout=True)
        return [entry._replace(text=before + entry.text + after) for entry in recalled]

    def _recall(self, source: str, *, keeps_layout: bool = False) -> NBest:
        if (approved := self.memory.get(source)) is None:
            return []
        approved = approved if keeps_layout else normalize(approved)
        words = [unaligned_sentence(source, approved)] if self.words else []
        return [Candidate(approved, 0.0, "memory", sentences=words)]


def _original_texts(line: str, sentences: list[Sentence]) -> Iterator[str]:
    """Yield each sentence as the line has it, before its case or its punctuation was changed."""
    lengths = [len(s.prefix) + len(s.text) + len(s.suffix) for s in sentences]
    has_same_offsets = sum(lengths) == len(line)
    for sentence, end in zip(sentences, accumulate(lengths), strict=True):
        end -= len(sentence.suffix)
        yield line[end - len(sentence.text) : end] if has_same_offsets else sentence.text
