"""Place a sentence's spans in its translation, by the attention that guided alignment trained.

A span is text that must be copied unchanged, and its mask is what the model saw in its place. Tags
have no mask. A pair of them goes around the run of target words that attends most to the words
between them. A span whose mask the model did not copy replaces the words that attend to that mask.
"""

from collections.abc import Sequence

from halfpint.inference.decoding import Decoding
from halfpint.inference.span_alignment import find_anchor, surplus_spans
from halfpint.text.inline_terms import TERM_START
from halfpint.text.masking import MaskedSentence
from halfpint.text.spans import pair_tags
from halfpint.text.unmasking import LocatedHypothesis, Range
from halfpint.text.words import find_words

# A word that gives a source range more than this belongs with it. One word seldom becomes two.
MIN_ATTENTION_TO_WORD, MIN_ATTENTION_TO_PHRASE = 0.7, 0.35
MAX_ATTENTION_OF_COMPOUND = 0.8
MIN_ATTENTION_TO_REPLACE = 0.4  # Below this the model has dropped a mask, and no word gives way.
KNOWN = 100  # This outweighs any attention, for a word that is known to be inside or outside.


def place_spans(
    masked: MaskedSentence, located: LocatedHypothesis, decoding: Decoding
) -> LocatedHypothesis:
    """Give a range to each span that `located` lacks. Tags nest, and `%s` and `%d` keep order."""
    return _Placement(masked, located, decoding).place()


class _Placement:
    def __init__(
        self, masked: MaskedSentence, located: LocatedHypothesis, decoding: Decoding
    ) -> None:
        self._masked, self._located, self._decoding = masked, located, decoding
        self._spans, self._partners = masked.sentence.spans, pair_tags(masked.sentence.spans)
        self._ranges = {index: offsets for index, offsets in enumerate(located.ranges) if offsets}
        self._spurious, self._reformatted = surplus_spans(masked, located), set(located.reformatted)
        self._words = find_words(located.text)
        for offsets in [*self._ranges.values(), *(span.range for span in self._spurious)]:
            self._merge_words(offsets)

    def place(self) -> LocatedHypothesis:
        spans = self._spans
        for index, mask in enumerate(self._masked.masks):
            if mask.text and index not in self._ranges:
                self._replace_translation(index)
        order = self._place_between(0, len(spans), range(len(self._words)))
        order.sort(key=self._ranges.__getitem__)
        places = [self._ranges[index] for index in order]
        _restore_order(order, [index for index in order if spans[index].is_positional])
        ranks = sorted(range(len(order)), key=order.__getitem__)
        return self._located._replace(
            ranges=[places[rank] for rank in ranks],
            spurious=self._spurious,
            reformatted=self._reformatted,
            ranks=ranks,
        )

    def _merge_words(self, offsets: Range) -> None:
        """Make one word of a range, so that nothing is put inside it."""
        start, end = offsets
        before = [(a, min(b, start)) for a, b in self._words if a < start]
        after = [(max(a, end), b) for a, b in self._words if b > end]
        self._words = [*before, offsets, *after]

    def _attention(self, source: Range) -> list[float]:
        return list(self._decoding.attention(self._words, [source])[:, 0].tolist())

    def _replace_translation(self, index: int) -> None:
        """Give a span the words that the model wrote for its mask, as `zwei` for `2`, if any."""
        span, mask, text = self._spans[index], self._masked.masks[index], self._located.text
        words, taken = [text[start:end] for start, end in self._words], self._ranges.values()
        attention = [
            share if offsets not in taken and (_has_word(word) or word in span.text) else 0
            for word, offsets, share in zip(
                words, self._words, self._attention(mask.range), strict=True
            )
        ]
        candidates = [i for i, share in enumerate(attention) if share >= MIN_ATTENTION_TO_REPLACE]
        if not candidates:
            return
        # Short words, such as articles, attend to their neighbours' sources. So length counts.
        best = max(candidates, key=lambda i: attention[i] ** 2 * len(words[i]))
        starts_with_term = mask.text.startswith(TERM_START) and words[best].startswith(span.target)
        if starts_with_term and attention[best] < MAX_ATTENTION_OF_COMPOUND:
            self._reformatted.add(index)  # It is a compound, which translates another word too.
        max_spaces = max(span.text.count(" "), span.target.count(" ")) if span.target else len(text)
        start, end = self._grow(best, attention, max_spaces)
        is_in_word = any(map(str.isalpha, span.neighbours(self._masked.sentence.text)))
        if is_in_word and (copy := text.find(mask.text, start, end)) >= 0:
            start, end = copy, copy + len(mask.text)
        self._ranges[index] = start, end
        self._spurious = [s for s in self._spurious if s.end <= start or end <= s.start]
        self._merge_words((start, end))

    def _grow(self, word: int, attention: list[float], max_spaces: int) -> Range:
        """Return the range of a word, with as many of its neighbours as attend enough."""
        first, last, shares = word, word, [*attention, 0]  # The last is also before the first.
        while max(shares[first - 1], shares[last + 1]) > MIN_ATTENTION_TO_PHRASE:
            wider = (first - 1, last) if shares[first - 1] > shares[last + 1] else (first, last + 1)
            start, end = self._words[wider[0]][0], self._words[wider[1]][1]
            if self._located.text.count(" ", start, end) > max_spaces:
                break
            first, last = wider
        return self._words[first][0], self._words[last][1]

    def _place_between(self, first: int, end: int, words: range) -> list[int]:
        """Place the spans from `first` to `end` among these words, and return them in order."""
        groups = []  # Each is a span, or a pair of tags with the spans between them.
        while first < end:
            partner = self._partners.get(first, first)
            groups.append(range(first, (partner if first < partner < end else first) + 1))
            first = groups[-1].stop
        attention = {
            group: self._group_attention(group) for group in groups if self._encloses_text(group)
        }

        orders, runs = {}, list[Range]()
        for group in sorted(attention, key=lambda group: -max(attention[group], default=0)):
            free = [i for i in words if not any(a <= self._words[i][0] < b for a, b in runs)]
            if not free:
                break
            shares = [attention[group][i] if i in free else -(KNOWN**2) for i in words]
            is_word = len(find_words(self._masked.text, *self._source_range(group))) == 1
            low, high = _best_run(
                shares, MIN_ATTENTION_TO_WORD if is_word else MIN_ATTENTION_TO_PHRASE
            )
            run = words[low : high + 1]
            start, stop = self._words[run[0]][0], self._words[run[-1]][1]
            self._ranges[group[0]], self._ranges[group[-1]] = (start, start), (stop, stop)
            orders[group] = [group[0], *self._place_between(group[1], group[-1], run), group[-1]]
            runs.append((start, stop))

        for group in groups:
            if group not in orders:
                point = self._insertion_point(group, words, runs)
                self._ranges |= {i: (point, point) for i in group if i not in self._ranges}
                orders[group] = list(group)
        self._confine_lone_tags(groups)
        groups.sort(key=lambda group: (self._ranges[group[0]], self._ranges[group[-1]]))
        return [index for group in groups for index in orders[group]]

    def _confine_lone_tags(self, groups: list[range]) -> None:
        """Keep in order the tags whose partner is in another sentence, with no new pair inside."""
        ranges, pairs = self._ranges, [group for group in groups if len(group) > 1]
        tags = [g[0] for g in groups if len(g) == 1 and self._spans[g[0]].kind == "tag"]
        for tag in tags:
            if self._spans[tag].is_closing:
                ranges[tag] = min([ranges[tag], *(ranges[p[0]] for p in pairs if p[0] > tag)])
            elif not self._spans[tag].text.endswith("/>"):
                ranges[tag] = max([ranges[tag], *(ranges[p[-1]] for p in pairs if p[0] < tag)])
        ranges |= zip(tags, sorted(ranges[tag] for tag in tags), strict=True)

    def _source_range(self, group: range) -> Range:
        return self._masked.masks[group[0]].start, self._masked.masks[group[-1]].end

    def _encloses_text(self, group: range) -> bool:
        """Return whether it is a pair of tags, of whose content the model saw something."""
        return len(group) > 1 and bool(self._masked.text[slice(*self._source_range(group))].strip())

    def _group_attention(self, group: range) -> list[float]:
        known = {
            offsets: KNOWN if index in group else -KNOWN for index, offsets in self._ranges.items()
        }
        start, end = self._source_range(group)
        attention, text = self._attention((start, end)), self._located.text
        if self._masked.text[start:end].replace(" ", "").isalnum():  # Punctuation then stays out.
            attention = [
                share * _has_word(text[slice(*word)])
                for word, share in zip(self._words, attention, strict=True)
            ]
        return [known.get(word, share) for word, share in zip(self._words, attention, strict=True)]

    def _insertion_point(self, group: range, words: range, runs: list[Range]) -> int:
        """Return the offset beside the translation of a group's anchor, outside pairs of tags."""
        if not words or group[0] in self._ranges:
            return 0
        anchor, goes_before = find_anchor(self._masked, group)
        word = words[0 if goes_before else -1]
        if anchor:
            word = max(words, key=self._attention(anchor).__getitem__)
        elif not goes_before and not self._follows_full_stop(group):  # It goes before that.
            text = self._located.text
            word = next((i for i in words[::-1] if _has_word(text[slice(*self._words[i])])), word)
        start, end = self._words[word]
        start, end = next((run for run in runs if run[0] <= start < run[1]), (start, end))
        return start if goes_before else end

    def _follows_full_stop(self, group: range) -> bool:
        return self._masked.text[: self._source_range(group)[0]].rstrip().endswith(tuple(".!?"))


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def _best_run(attention: Sequence[float], threshold: float) -> tuple[int, int]:
    """Return the first and last of the adjacent words that exceed the threshold by most."""
    best, best_total = (0, 0), -float("inf")
    first, total = 0, 0.0
    for index, share in enumerate(attention):
        if total <= 0:
            first, total = index, 0.0
        total += share - threshold
        if total > best_total:
            best, best_total = (first, index), total
    return best


def _restore_order(order: list[int], indices: list[int]) -> None:
    """Sort these spans among the places that they have in `order`."""
    in_order = iter(sorted(indices))
    order[:] = [next(in_order) if index in indices else index for index in order]
