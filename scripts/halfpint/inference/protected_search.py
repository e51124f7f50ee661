"""Translate sentences so that their spans survive: mask them, search, and put them back.

A span is text that must be copied unchanged, such as a tag, URL or number. Its mask is what the
model sees in its place: the same text, a placeholder piece such as `⟦0⟧`, or nothing. A masking
chooses a mask for each span of a sentence, and unmasking puts the spans back in a hypothesis.

A model with guided alignment searches each sentence once, unless it loses an inline term. Any other
tries several maskings.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Engine
from halfpint.inference.native import NativeEngine
from halfpint.inference.sentence_translator import (
    SearchOptions,
    postprocess,
    trace_sentences,
    translate_sentences,
)
from halfpint.inference.span_alignment import SpanAligner
from halfpint.inference.span_placement import place_spans
from halfpint.inference.translation import Candidate, NBest
from halfpint.inference.word_alignment import align_sentence
from halfpint.text.inline_terms import TERM_START, capitalize_opening_term, endings_to_accept
from halfpint.text.masking import MaskedSentence, candidate_maskings, single_masking
from halfpint.text.preprocessing import oov_characters
from halfpint.text.sentences import Sentence, short_language_code
from halfpint.text.spans import find_markup, lacks_markup
from halfpint.text.unmasking import (
    LocatedHypothesis,
    is_valid,
    locate_masks,
    restore_spans,
    with_surplus_names,
)

MAX_DAG_TOKENS = 300  # Masks that are spelled in bytes can make a sentence several times as long.
_MARKER = re.compile(r"</?\d+/?>")  # It stands for a document's inline code.


@dataclass(frozen=True)
class ProtectedSearch:
    engine: Engine
    model: ModelFile
    options: SearchOptions
    in_document: bool  # Whether the sentences are a document's, with its markers.
    words: bool  # Whether candidates get their words' confidences and links.

    def translate(self, ready: list[str], sentences: list[Sentence]) -> list[NBest]:
        """Return the n-best list of each `ready` text, which has no spans, and of each sentence."""
        plain = ready + [sentence.text for sentence in sentences if not sentence.spans]
        with_spans = [sentence for sentence in sentences if sentence.spans]
        unmasked: Iterator[NBest]
        if self.model.guided_alignment:
            outputs = self._search(plain, traced=self.words)
            unmasked = starmap(
                self._place_spans, self._search_masked(with_spans, self.model.inline_terms)
            )
        else:
            outputs, unmasked = self._try_maskings(plain, with_spans)
        return [self._strip_markup(outputs[text], text) for text in ready] + [
            next(unmasked)
            if sentence.spans
            else self._strip_markup(outputs[sentence.text], sentence.text)
            for sentence in sentences
        ]

    def _search_masked(
        self, sentences: list[Sentence], inline_terms: bool
    ) -> list[tuple[MaskedSentence, NBest]]:
        """Return each sentence's single masking, and its traced n-best list."""
        maskings = [
            single_masking(sentence, self.model, inline_terms=inline_terms)
            for sentence in sentences
        ]
        outputs = self._search([masked.text for masked in maskings], traced=True)
        results = [(masked, outputs[masked.text]) for masked in maskings]
        # An inline term that the model failed to copy has often derailed the rest of the sentence.
        if failed := [i for i, (m, n_best) in enumerate(results) if self._lost_term(m, n_best[0])]:
            retries = self._search_masked([sentences[i] for i in failed], inline_terms=False)
            for index, result in zip(failed, retries, strict=True):
                results[index] = result
        return results

    def _lost_term(self, masked: MaskedSentence, candidate: Candidate) -> bool:
        if TERM_START not in masked.text:
            return False
        places = zip(
            masked.sentence.spans, masked.masks, self._locate(masked, candidate).ranges, strict=True
        )
        return any(
            TERM_START in mask.text and not offsets and span.target not in candidate.text
            for span, mask, offsets in places
        )

    def _place_spans(self, masked: MaskedSentence, n_best: NBest) -> NBest:
        """Unmask every hypothesis, and place the spans that it lacks by its own alignment."""
        unmasked = []
        for candidate in n_best:
            located = with_surplus_names(masked, self._locate(masked, candidate))
            if candidate.decoding and not is_valid(masked.sentence, located):
                located = place_spans(masked, located, candidate.decoding)
            unmasked.append(self._restore(masked, located, candidate))
        return unmasked

    def _try_maskings(
        self, plain: list[str], sentences: list[Sentence]
    ) -> tuple[dict[str, NBest], Iterator[NBest]]:
        """Try each sentence's maskings until the model keeps its masks, in a search per round.

        The `plain` sentences share the first. Return every input's n-best list, and each
        sentence's unmasked one.
        """
        untried = dict(enumerate(map(self._maskings, sentences)))  # These three are by sentence.
        unmasked: dict[int, NBest] = {}
        failed: dict[int, tuple[MaskedSentence, Candidate]] = {}

        outputs: dict[str, NBest] = {}  # By input text, so that none is searched twice.
        inputs = plain + [maskings[0].text for maskings in untried.values()]
        while inputs:
            new_inputs = [text for text in inputs if text not in outputs]
            outputs |= self._search(new_inputs, traced=self.words)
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
        return outputs, (unmasked[i] for i in range(len(sentences)))

    def _maskings(self, sentence: Sentence) -> list[MaskedSentence]:
        """Return the maskings to try. A DAG skips very long ones, as its time grows so steeply."""
        vocabulary, inline_terms = self.model.vocabulary, self.model.inline_terms
        *maskings, fallback = candidate_maskings(sentence, vocabulary, inline_terms=inline_terms)
        if self.in_document and all(_MARKER.fullmatch(span.text) for span in sentence.spans):
            return [fallback]  # A model has seen no such tags, and masks make it split words badly.
        if self.model.architecture.upsample:
            maskings = [m for m in maskings if len(vocabulary.encode(m.text)) <= MAX_DAG_TOKENS]
        return [*maskings, fallback]

    def _unmask_or_discard(self, masked: MaskedSentence, n_best: NBest) -> NBest:
        """Unmask an n-best list, discarding hypotheses that lost, added or misordered a mask."""
        located_n_best = ((self._locate(masked, candidate), candidate) for candidate in n_best)
        return [
            self._restore(masked, located, candidate)
            for located, candidate in located_n_best
            if is_valid(masked.sentence, located)
        ]

    def _reinsert_missing_spans(
        self, failures: list[tuple[MaskedSentence, Candidate]]
    ) -> Iterator[Candidate]:
        """Yield each translation unmasked, with the spans it lacks placed by occlusion."""
        vocabulary, batch_size = self.model.vocabulary, self.options.batch_size
        aligners = [SpanAligner(m, self._locate(m, best), vocabulary) for m, best in failures]
        pairs = [pair for aligner in aligners for pair in aligner.pairs_to_score()]
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        scores = iter(self.engine.log_probabilities(sources, targets, batch_size=batch_size))
        for (masked, best), aligner in zip(failures, aligners, strict=True):
            yield self._restore(masked, aligner.align(scores), best)

    def _locate(self, masked: MaskedSentence, candidate: Candidate) -> LocatedHypothesis:
        oov = oov_characters(masked.sentence.text, self.model.vocabulary)
        endings = self.model.term_endings
        if endings and any(span.target for span in masked.sentence.spans):
            endings = tuple(
                endings_to_accept(endings, short_language_code(self.model.target_language))
            )
        return locate_masks(masked, candidate.text, oov, endings)

    def _restore(
        self, masked: MaskedSentence, located: LocatedHypothesis, candidate: Candidate
    ) -> Candidate:
        text = restore_spans(masked.sentence, located)
        if self.model.inline_terms and masked.sentence.spans:
            text = capitalize_opening_term(text, masked.sentence.spans[0])
        restored = Candidate(text, candidate.score)
        if not (self.words and candidate.decoding):
            return restored
        has_links = self.model.guided_alignment
        words = align_sentence(masked, located, candidate.decoding, has_links=has_links)
        return restored._replace(sentences=[words])

    def _strip_markup(self, n_best: NBest, source: str) -> NBest:
        """Delete any markup from the translations of a source with no spans. It is hallucinated."""
        if len(n_best) == 1 and lacks_markup(n_best[0].text) and not self.words:
            return n_best
        masked, stripped = MaskedSentence(Sentence(source, []), source, []), []
        for candidate in n_best:
            located = LocatedHypothesis(candidate.text, [], find_markup(candidate.text))
            if located.spurious or self.words:
                candidate = self._restore(masked, located, candidate)
            stripped.append(candidate if candidate.text else candidate._replace(text=source))
        return stripped

    def _search(self, texts: list[str], *, traced: bool) -> dict[str, NBest]:
        """Run greedy or beam search, and map each text to its post-processed n-best list."""
        engine, texts = self.engine, list(dict.fromkeys(texts))
        if not texts:
            return {}
        native = engine if isinstance(engine, NativeEngine) and engine.has_tokenizer else None
        if traced:
            detokenize = native.postprocess if native else postprocess
            n_bests = trace_sentences(engine, texts, self.model, self.options, detokenize)
        elif native:
            n_bests = native.translate_sentences(texts, self.model, self.options)
        else:
            n_bests = translate_sentences(engine, texts, self.model, self.options)
        return dict(zip(texts, n_bests, strict=True))
