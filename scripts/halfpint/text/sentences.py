"""Cutting a line into the sentences that a model gets, and joining their translations."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from sentencex import segment

from halfpint.text.normalize import has_letters
from halfpint.text.spans import UNSPACED, WORDLESS, Span, find_spans, tag_partners

# These write an ordinal with a full stop, as in `im 3. Stock`.
DOTTED_ORDINALS = frozenset("bs cs da de et fi hr hu is lv nb nn no pl sk sl sr tr".split())  # noqa: SIM905
PERCENT_FIRST = ("tr", "eu", "ku")  # These write `%50`.
WINDOW = 4_000  # Characters at a time: the time that sentencex takes grows with their square.
MAX_SPANS = 24  # In a sentence. The work of placing them grows with their square.
SELF_SPACING = tuple("。！？」』")

_ORDINAL = re.compile(r"(?<![\d.,:])\d{1,3}\. $")
_MAY_GO_ON = re.compile(r"""(?:\b\w{1,3}\.|\.\.|[…"'”’»)]) $""")
_BLOCK = re.compile(r"</?(?:p|br|hr|div|li|[uod]l|d[td]|t[rdh]|h[1-6]|title)[\s/>]|\\n", re.I)
_ENDS_UNSPACED = re.compile(f"[{UNSPACED}\u3000-\u303f\uff00-\uffef][”’]?$")
# Where to cut a sentence that is too long, best first.
_BREAKS = [re.compile(own) for own in (r"[.!?] |[。！？]", r"[,;:] |[，；、]", " ", ".")]


class Sentence(NamedTuple):
    text: str  # For the model. It is empty if there is nothing to translate.
    spans: list[Span]
    before: str = ""  # Copied, as is `after`: tags at the edges, and the space that follows.
    after: str = ""

    @property
    def gaps(self) -> list[str]:
        """The text before each span, and after the last."""
        edges = [0, *(edge for span in self.spans for edge in span[:2]), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    @property
    def prose(self) -> str:
        return " ".join(self.gaps)

    def with_prose(self, change: Callable[[str], str]) -> "Sentence":
        """With all changed but its spans."""
        text, *gaps = map(change, self.gaps)
        spans = []
        for span, gap in zip(self.spans, gaps, strict=True):
            spans.append(span.moved(len(text) - span.start))
            text += span.text + gap
        return self._replace(text=text, spans=spans)


def split_sentences(
    line: str, language: str, unseen: Set[str], too_long: Callable[[str], bool]
) -> list[Sentence]:
    """Of a normalized line. Put end to end, with their edges, they are that line."""
    spans, code = find_spans(line, unseen), bare_code(language)
    cuts = {cut for cut in _boundaries(line, code) if _ends_sentence(line, cut, code)}
    if code in PERCENT_FIRST:
        spans = list(map(_without_percent_sign, spans))
    starts = [span.start for span in spans]

    def is_free(cut: int) -> bool:
        before = bisect_left(starts, cut)
        return not before or spans[before - 1].end <= cut

    def sentences(start: int, end: int) -> Iterator[Sentence]:
        own = spans[bisect_left(starts, start) : bisect_left(starts, end)]
        sentence = _peeled(line[start:end], [span.moved(-start) for span in own])
        crowded = len(sentence.spans) > MAX_SPANS or too_long(sentence.prose)
        if crowded and (cut := _middle_break(line, start, end, is_free)):
            yield from sentences(start, cut)
            yield from sentences(cut, end)
        else:
            yield sentence

    cuts |= {span.start for span in spans if span.kind == "tag" and _BLOCK.match(span.text)}
    edges = sorted({0, *filter(is_free, cuts), len(line)})
    return [sentence for start, end in pairwise(edges) for sentence in sentences(start, end)]


def join_sentences(sentences: Iterable[Sentence], translations: Iterable[str]) -> str:
    parts = []
    for sentence, translation in zip(sentences, translations, strict=True):
        after = sentence.after
        if translation.endswith(SELF_SPACING):
            after = after.rstrip()
        elif not after and _ENDS_UNSPACED.search(sentence.text[-2:]):
            after = "" if _ENDS_UNSPACED.search(translation[-2:]) else " "
        if after[:1] in ("?", "!", "."):  # The model does not know it, and so did not see it.
            translation = translation.removesuffix(".")
        parts += [sentence.before, translation, after]
    return "".join(parts).strip()


@cache
def bare_code(language: str) -> str:
    code = re.split("[-_]", language)[0].lower()
    if len(code) == 2:
        return code
    from halfpint.utils.languages import base_language

    return base_language(language)


def _boundaries(line: str, code: str) -> Iterator[int]:
    start = 0
    while start < len(line):
        *ends, _ = accumulate(map(len, segment(code, line[start : start + WINDOW]) or [""]))
        yield from (start + end for end in ends)
        more = start + WINDOW < len(line)
        start += ends[-1] if more and ends and ends[-1] else WINDOW


def _ends_sentence(line: str, cut: int, code: str) -> bool:
    """sentencex also cuts in `file.Name`, after an ordinal, and after unknown abbreviations."""
    before, after = line[max(0, cut - 6) : cut], line[cut : cut + 2]
    if before[-1:].isascii() and before[-1:] != " " and after[:1] != "<":
        return False
    if code in DOTTED_ORDINALS and _ORDINAL.search(before):
        return False
    return not (after.islower() and after[0].islower() and _MAY_GO_ON.search(before))


def _without_percent_sign(span: Span) -> Span:
    if span.text[0] == "%" and span.text[1:2].isdigit() and span.text[-1].isdigit():
        return Span(span.start + 1, span.end, span.text[1:], "number")
    return span


def _middle_break(line: str, start: int, end: int, is_free: Callable[[int], bool]) -> int | None:
    margin = (end - start) // 5
    for pattern, keep_off in (*((own, margin) for own in _BREAKS), (_BREAKS[-1], 0)):
        found = (
            match.end() for match in pattern.finditer(line, start + keep_off, end - keep_off - 1)
        )
        if cuts := list(filter(is_free, found)):
            return min(cuts, key=lambda cut: abs(2 * cut - start - end))
    return None


def _peeled(text: str, spans: list[Span]) -> Sentence:
    """A tag at an edge stays there, unless it pairs with one inside, whose words may move."""
    if not has_letters(Sentence(text, spans).prose):
        return Sentence("", [], before=text)
    first, last, start, end = 0, len(spans), 0, len(text)
    while (
        first < last
        and spans[first].kind in WORDLESS
        and not text[start : spans[first].start].strip()
    ):
        start, first = spans[first].end, first + 1
    while (
        first < last
        and spans[last - 1].kind in WORDLESS
        and not text[spans[last - 1].end : end].strip()
    ):
        end, last = spans[last - 1].start, last - 1
    partners = tag_partners(spans)
    inner = [partners[index] for index in range(first, last) if index in partners]
    if (lowest := min(inner, default=first)) < first:
        start, first = spans[lowest].start, lowest
    if (highest := max(inner, default=-1)) >= last:
        end, last = spans[highest].end, highest + 1
    core = text[start:end].strip()
    start = text.index(core, start)
    own = [span.moved(-start) for span in spans[first:last]]
    return Sentence(core, own, text[:start], text[start + len(core) :])
