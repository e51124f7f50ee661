"""Split a line into the sentences that the model translates, and join their translations.

A span is text that must be copied unchanged, such as a tag, URL or number: see `spans`.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from sentencex import segment

from halfpint.text.normalize import has_letters
from halfpint.text.spans import NON_WORD, UNSPACED, Span, pair_tags

# These languages write an ordinal with a full stop, as in `im 3. Stock`.
DOTTED_ORDINALS = frozenset("bs cs da de et fi hr hu is lv nb nn no pl sk sl sr tr".split())  # noqa: SIM905
PERCENT_FIRST = ("tr", "eu", "ku")  # These languages write `%50`.
WINDOW_CHARACTERS = 4_000  # Per call to sentencex, whose time is quadratic in them.
MAX_SPANS = 24  # Per sentence. The cost of aligning them is quadratic.
FULL_WIDTH_ENDS = tuple("。！？」』")  # No space follows these.

_ORDINAL = re.compile(r"(?<![\d.,:])\d{1,3}\. $")
_AMBIGUOUS_END = re.compile(r"""(?:\b\w{1,3}\.|\.\.|[…"'”’»)]) $""")
_BLOCK_TAG = re.compile(r"</?(?:p|br|hr|div|li|[uod]l|d[td]|t[rdh]|h[1-6]|title)[\s/>]|\\n", re.I)
# sentencex knows these full stops, of Khmer, Burmese and other scripts, only for some languages.
_OTHER_ENDS = re.compile(r"[។៕။።։۔।॥]++(?![ល”’»)]) ?")
# Japanese goes on after a quotation, with a particle.
_CORNER_QUOTATION = re.compile(r"「[^「」]{0,200}+」[ぁ-ゖ、]?|[。！？][」』”][ぁ-ゖ、]")
_ENDS_UNSPACED = re.compile(f'[{UNSPACED}\u3000-\u303f\uff00-\uffef][”’"]?$')
# A sentence that is too long is cut at the first of these that it has.
_BREAKS = [re.compile(regex) for regex in (r"[.!?] |[。！？]", r"[,;:] |[，；、]", " ", ".")]


class Sentence(NamedTuple):
    """A `Sentence` is one input for the model. Its prose is its text outside its spans."""

    text: str  # It is empty if there is nothing to translate.
    spans: list[Span]
    prefix: str = ""  # These two are copied around the translation: outer tags, and spaces.
    suffix: str = ""

    @property
    def gaps(self) -> list[str]:
        """Return the text before each span, and the text after the last."""
        edges = [0, *(edge for span in self.spans for edge in span[:2]), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    @property
    def prose(self) -> str:
        return " ".join(self.gaps)

    def map_prose(self, transform: Callable[[str], str]) -> "Sentence":
        """Return the sentence with `transform` applied to each gap, and its spans unchanged."""
        text, *gaps = map(transform, self.gaps)
        spans = []
        for span, gap in zip(self.spans, gaps, strict=True):
            spans.append(span.shift(len(text) - span.start))
            text += span.text + gap
        return self._replace(text=text, spans=spans)


def split_sentences(
    line: str, language: str, spans: list[Span], is_too_long: Callable[[str], bool]
) -> list[Sentence]:
    """Split a normalized line, losing no text, at sentence ends, block tags and length limits."""
    code = short_language_code(language)
    if code in PERCENT_FIRST:
        spans = list(map(_percentage_as_number, spans))
    starts = [span.start for span in spans]

    def is_outside_spans(cut: int) -> bool:
        spans_before = bisect_left(starts, cut)
        return not spans_before or spans[spans_before - 1].end <= cut

    def split_to_fit(start: int, end: int) -> Iterator[Sentence]:
        inside = spans[bisect_left(starts, start) : bisect_left(starts, end)]
        sentence = strip_outer_tags(line[start:end], [span.shift(-start) for span in inside])
        must_split = len(sentence.spans) > MAX_SPANS or is_too_long(sentence.prose)
        if must_split and (cut := _cut_near_middle(line, start, end, is_outside_spans)):
            yield from split_to_fit(start, cut)
            yield from split_to_fit(cut, end)
        else:
            yield sentence

    cuts = {cut for cut in _candidate_boundaries(line, code) if _ends_sentence(line, cut, code)}
    cuts |= {end.end() for end in _OTHER_ENDS.finditer(line)}
    cuts -= {cut for quote in _CORNER_QUOTATION.finditer(line) for cut in range(*quote.span())[1:]}
    cuts |= {span.start for span in spans if span.kind == "tag" and _BLOCK_TAG.match(span.text)}
    edges = sorted({0, *filter(is_outside_spans, cuts), len(line)})
    return [sentence for start, end in pairwise(edges) for sentence in split_to_fit(start, end)]


def join_sentences(sentences: Iterable[Sentence], translations: Iterable[str]) -> str:
    """Join translations with their prefixes and suffixes, spaced as the target script needs."""
    parts = []
    for sentence, translation in zip(sentences, translations, strict=True):
        suffix = sentence.suffix
        if translation.endswith(FULL_WIDTH_ENDS):
            suffix = suffix.rstrip()
        elif not suffix and _ENDS_UNSPACED.search(sentence.text[-2:]):
            suffix = "" if _ENDS_UNSPACED.search(translation[-2:]) else " "
        if suffix[:1] in tuple("?!.:;,…"):  # It is out of vocabulary, so the model did not see it.
            translation = translation.removesuffix(".")
        parts += [sentence.prefix, translation, suffix]
    return "".join(parts).strip()


@cache
def short_language_code(language: str) -> str:
    """Return `de` for `de-AT` or `deu_Latn`, loading the slow language tables only if needed."""
    if len(code := re.split("[-_]", language)[0].lower()) == 2:
        return code
    from halfpint.utils.languages import base_language

    return base_language(language)


def _candidate_boundaries(line: str, code: str) -> Iterator[int]:
    """Yield the offsets at which sentencex ends a sentence, working one window at a time."""
    start = 0
    while start < len(line):
        window = line[start : start + WINDOW_CHARACTERS]
        *ends, _ = accumulate(map(len, segment(code, window) or [""]))
        yield from (start + end for end in ends)
        is_last_window = start + WINDOW_CHARACTERS >= len(line)
        start += ends[-1] if ends and ends[-1] and not is_last_window else WINDOW_CHARACTERS


def _ends_sentence(line: str, cut: int, code: str) -> bool:
    """Return False for sentencex's cuts in `file.Name`, or after an ordinal or abbreviation."""
    before, after = line[max(0, cut - 6) : cut], line[cut : cut + 2]  # All that the checks need.
    if before[-1:].isascii() and before[-1:] != " " and after[:1] != "<":
        return False
    if code in DOTTED_ORDINALS and _ORDINAL.search(before):
        return False
    return not (after.islower() and after[0].islower() and _AMBIGUOUS_END.search(before))


def _percentage_as_number(span: Span) -> Span:
    """Turn the placeholder `%50` into the number `50`, and return any other span unchanged."""
    if span.text[0] == "%" and span.text[1:2].isdigit() and span.text[-1].isdigit():
        return Span(span.start + 1, span.end, span.text[1:], "number")
    return span


def _cut_near_middle(line: str, start: int, end: int, can_cut: Callable[[int], bool]) -> int | None:
    """Return the best allowed cut in the middle three fifths, or else the most central one."""
    fifth = (end - start) // 5
    for pattern, margin in (*((pattern, fifth) for pattern in _BREAKS), (_BREAKS[-1], 0)):
        matches = pattern.finditer(line, start + margin, end - margin - 1)
        if cuts := [match.end() for match in matches if can_cut(match.end())]:
            return min(cuts, key=lambda cut: abs(2 * cut - start - end))
    return None


def strip_outer_tags(text: str, spans: list[Span]) -> Sentence:
    """Return a sentence whose leading and trailing tags and symbols are its prefix and suffix."""
    if not has_letters(Sentence(text, spans).prose):
        gaps = Sentence(text, spans).gaps
        parts = (gap + span.output for gap, span in zip(gaps, spans, strict=False))
        return Sentence("", [], prefix="".join(parts) + gaps[-1])
    first, last = 0, len(spans)  # The sentence keeps spans[first:last] and text[start:end].
    start, end = 0, len(text)
    for span in spans:
        if span.kind not in NON_WORD or text[start : span.start].strip():
            break
        start, first = span.end, first + 1
    for span in reversed(spans[first:]):
        if span.kind not in NON_WORD or text[span.end : end].strip():
            break
        end, last = span.start, last - 1
    # A tag that pairs with an inner one is kept, because the words between them may move.
    partners = pair_tags(spans)
    needed = [partners[index] for index in range(first, last) if index in partners]
    if (lowest := min(needed, default=first)) < first:
        start, first = spans[lowest].start, lowest
    if (highest := max(needed, default=-1)) >= last:
        end, last = spans[highest].end, highest + 1
    core = text[start:end].strip()
    start = text.index(core, start)
    inner_spans = [span.shift(-start) for span in spans[first:last]]
    return Sentence(core, inner_spans, text[:start], text[start + len(core) :])
