"""Reinsert the spans that a model dropped or never saw, using word alignment by occlusion.

This serves models without guided alignment; `span_placement` serves the others.
A span is text that must be copied unchanged, and its mask is what the model saw in its place.
A source word aligns to the hypothesis word that loses most log-probability when that source word
is deleted, which any engine can compute. If `Press <b>Save</b> now.` comes back with no tags, as
`Jetzt Speichern drücken.`, deleting `Save` costs `Speichern` most, so the tags go around that.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import Ids
from halfpint.text.masking import MaskedSentence
from halfpint.text.spans import NON_WORD, UNSPACED, Span, pair_tags
from halfpint.text.unmasking import LocatedHypothesis, Range

MIN_ALIGNMENT_SCORE = 3  # In nats, for a word to count as the translation of a mask.

_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+(?:['’.,:][^\W{UNSPACED}]+)*")


class SpanAligner:
    """A `SpanAligner` places one sentence's missing spans, from the scores of `pairs_to_score`."""

    def __init__(
        self, masked: MaskedSentence, located: LocatedHypothesis, vocabulary: Vocabulary
    ) -> None:
        self._masked = masked
        self._vocabulary = vocabulary
        self._located, hypothesis = located, located.text
        self._spans, self._ranges = masked.sentence.spans, list(located.ranges)
        self._spurious = surplus_spans(masked, located)
        self._target_ids = vocabulary.target.encode(hypothesis)
        self._target_words = [word.span() for word in _WORD.finditer(hypothesis)]
        self._mask_ranges = [mask.range if mask.text else None for mask in masked.masks]
        self._missing = [index for index, offsets in enumerate(self._ranges) if not offsets]
        words = {self._mask_ranges[index] for index in self._missing}
        words |= {self._anchor(index)[0] for index in self._missing}
        self._occluded = sorted(filter(None, words)) if self._target_ids else []
        self._links: dict[Range | None, tuple[Range, float]] = {}  # To a target word, with a score.

    def pairs_to_score(self) -> Iterator[tuple[Ids, Ids]]:
        """Yield the hypothesis with the full source, then with each occluded word deleted."""
        text = self._masked.text
        for start, end in [(0, 0), *self._occluded] if self._occluded else []:
            source = " ".join(f"{text[:start]} {text[end:]}".split())
            yield self._vocabulary.encode_source(source), [*self._target_ids, EOS]

    def align(self, log_probs: Iterator[list[float]]) -> LocatedHypothesis:
        """Give every span a range. This consumes one item of `log_probs` per pair to score."""
        if self._occluded:
            self._link_words(next(log_probs), [next(log_probs) for _ in self._occluded])
        ranges, spans = self._ranges, self._spans
        for index in self._missing:
            if spans[index].kind not in NON_WORD:
                ranges[index] = self._translated_mask(index)
        for index in self._missing:
            ranges[index] = ranges[index] or self._insertion_point(index)
        # Tags keep the source's order among themselves, and so do `%s` and `%d`.
        tags = [index for index, span in enumerate(spans) if span.kind == "tag"]
        positional = [index for index, span in enumerate(spans) if span.is_positional]
        for group in (tags, positional):
            in_order = sorted(filter(None, (ranges[index] for index in group)))
            for index, offsets in zip(group, in_order, strict=True):
                ranges[index] = offsets
        if set(tags).issubset(self._missing):
            self._widen_empty_pairs(tags)
        return self._located._replace(ranges=ranges, spurious=self._spurious)

    def _widen_empty_pairs(self, tags: list[int]) -> None:
        """Put a word into each pair of tags that has lost its words, or a link would vanish."""
        source, spans = self._masked.sentence.text, self._spans
        points = {index: (self._ranges[index] or (0, 0))[0] for index in tags}
        words = [word for word in self._target_words if not self._claims_on(word)]
        for opener, closer in sorted(pair_tags(spans).items(), key=max):
            has_words = _WORD.search(source, spans[opener].end, spans[closer].start)
            if not (words and has_words) or _WORD.search(
                self._located.text, points[opener], points[closer]
            ):
                continue
            start, end = next((word for word in words if word[0] >= points[opener]), words[-1])
            for index in tags:  # The other tags give way, and so keep their order.
                points[index] = (
                    min(points[index], start) if index < closer else max(points[index], end)
                )
        for index, point in points.items():
            self._ranges[index] = point, point

    def _anchor(self, index: int) -> tuple[Range | None, bool]:
        return find_anchor(self._masked, range(index, index + 1))

    def _link_words(self, baseline: list[float], occluded: list[list[float]]) -> None:
        """Link each occluded word to the target word that loses most log-probability without it."""
        ids, decode = self._target_ids, self._vocabulary.target.decode
        token_ends = list(accumulate((len(decode(ids[: i + 1])) for i in range(len(ids))), max))
        for source_word, log_probs in zip(self._occluded, occluded, strict=True):
            drops = {}
            for start, end in self._target_words:
                tokens = slice(bisect_right(token_ends, start), bisect_left(token_ends, end) + 1)
                drops[start, end] = sum(baseline[tokens]) - sum(log_probs[tokens])
            if drops:
                count = len(_WORD.findall(self._masked.text, *source_word))
                self._links[source_word] = _best_phrase(drops, count)

    def _translated_mask(self, index: int) -> Range | None:
        """Return the unclaimed word that translates a span's mask, as `zwei` does `2`, if any."""
        word, score = self._links.get(self._mask_ranges[index], ((0, 0), 0))
        return word if score > MIN_ALIGNMENT_SCORE and not self._claims_on(word) else None

    def _insertion_point(self, index: int) -> Range:
        """Return the empty range beside the translation of a span's anchor, outside other spans."""
        anchor, goes_before = self._anchor(index)
        word = (self._target_words or [(0, 0)])[0 if goes_before else -1]
        if anchor:
            word, _ = self._links.get(anchor, ((0, 0), 0))
            if anchor in self._mask_ranges:  # The anchor is a mask, whose range may be known.
                word = self._ranges[self._mask_ranges.index(anchor)] or word
        starts, ends = zip(word, *self._claims_on(word), strict=True)
        point = min(starts) if goes_before else max(ends)
        return point, point

    def _claims_on(self, word: Range) -> list[Range]:
        """Return the ranges of the aligned and spurious spans that overlap a target word."""
        claimed = [*filter(None, self._ranges), *(span.range for span in self._spurious)]
        return [(start, end) for start, end in claimed if start < word[1] and word[0] < end]


def surplus_spans(masked: MaskedSentence, located: LocatedHypothesis) -> list[Span]:
    """Return the spurious spans to delete. A number may translate a word, as `12` does `twelve`."""
    masks = tuple(mask.text for mask in masked.masks if mask.text)
    return [s for s in located.spurious if s.kind != "number" or s.text.startswith(masks)]


def find_anchor(masked: MaskedSentence, indices: range) -> tuple[Range | None, bool]:
    """Return the source word that some adjacent spans go beside, and whether they go before it.

    The word is None for spans that stay at the start (True) or end (False) of the sentence.
    """
    source, spans = masked.sentence.text, masked.sentence.spans
    words = [word.span() for word in _WORD.finditer(masked.text)]
    left = max((w for w in words if w[1] <= masked.masks[indices[0]].start), default=None)
    right = min((w for w in words if w[0] >= masked.masks[indices[-1]].end), default=None)
    is_word = any(spans[index].kind not in NON_WORD for index in indices)
    if (partner := pair_tags(spans).get(indices[0], indices[0])) not in indices:
        goes_before = partner > indices[0]
    elif is_word:
        goes_before = bool(_WORD.match(source[spans[indices[-1]].end :].lstrip()))
    else:
        goes_before = spans[indices[0]].neighbours(source)[0] in ("", " ")
    goes_before = bool(right) and (goes_before or not left)
    if is_word and not (left and right):
        return None, goes_before
    return right if goes_before else left, goes_before


def _best_phrase(drops: dict[Range, float], max_words: int) -> tuple[Range, float]:
    """Return the word that drops most, and its drop. Neighbours that drop much may join it."""
    words, scores = list(drops), [*drops.values(), 0]  # The last is also the one before the first.
    first = last = scores.index(best := max(drops.values()))
    while (
        last - first + 1 < max_words
        and max(scores[first - 1], scores[last + 1]) > MIN_ALIGNMENT_SCORE
    ):
        first, last = (
            (first - 1, last) if scores[first - 1] > scores[last + 1] else (first, last + 1)
        )
    return (words[first][0], words[last][1]), best
