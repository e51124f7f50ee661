"""Find the spans of a text: the parts that a translation must copy unchanged.

A span is declared code (`<code>ls</code>`), a tag (`<b>`), a placeholder piece of the vocabulary
(`⟦0⟧`), a link, a program's placeholder (`%s`, `{city}`), a name (a code word such as `MP3` or
`--force`, or a word with out-of-vocabulary characters), a number, or a symbol (any other
out-of-vocabulary character, such as an emoji). A glossary's term is a span that is replaced.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Set
from functools import cache
from html import unescape
from typing import Literal, NamedTuple, cast, get_args

from halfpint.text.code import CODE_HINT, CODE_WORD, DECLARED_CODE
from halfpint.text.numbers import NUMBER, UNIT

# These are in the order of their priority.
Kind = Literal["code", "tag", "piece", "link", "placeholder", "term", "name", "number", "symbol"]
NON_WORD: tuple[Kind, ...] = ("tag", "symbol")  # A sentence is grammatical without these.
MARKUP: tuple[Kind, ...] = ("code", "tag", "piece", "link", "placeholder")  # An extra one harms.
COVERED_BY_TERMS: tuple[Kind, ...] = ("link", "name", "number", "symbol")

SOFT_HYPHEN = "\xad"
# These scripts, such as Thai, kana and Han, put no spaces between words. LETTER excludes them.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
LETTER = rf"[^\W\d_{UNSPACED}]"
_ALPHANUMERIC = rf"[^\W{UNSPACED}]"
_IN_LINK = rf"[^\s<>\"“”«»()\[\]{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_LINK_PART = rf"(?:{_IN_LINK}|\({_IN_LINK}*+\)|\[{_IN_LINK}*+\])"
_LINK_END = r"(?<![.,;:!?'’])"
_IN_TAG = r"""(?:="[^"]{0,2000}+"|='[^']{0,2000}+'|[^<>])"""
_LINK_TARGET = r"""\((?:[^\s()]|\([^\s()]{0,200}+\)){1,2000}+(?: "[^"]{0,200}+")?\)"""
_PATTERNS: dict[Kind, list[str]] = {
    "code": DECLARED_CODE,
    "tag": [
        rf"</?(?:[A-Za-z][\w:.-]*+|\d+)(?:(?=[\s=]){_IN_TAG}{{0,2000}}+)?/?>",
        r"<!--.{0,2000}?-->",
        r"\[/?(?:b|i|u|s|url|color|code|quote)(?:=[^\[\]]{1,2000}+)?\]",
        r"\\[nt]",
        rf"!?\[(?=[^\[\]]{{1,500}}+\]{_LINK_TARGET})|\]{_LINK_TARGET}",  # Markdown's links.
    ],
    "piece": [r"⟦\w+⟧"],
    "link": [
        r"(?:https?://|(?<![A-Za-z])(?:[A-Za-z]{2,12}://|www\.|mailto:|[A-Z]:\\))"
        rf"{_LINK_PART}+{_LINK_END}",
        rf"(?<![.+-])(?<!{_ALPHANUMERIC})(?<!\w['%]){_ALPHANUMERIC}(?:{_ALPHANUMERIC}|[.+'%-])*+"
        rf"@(?:(?:{_ALPHANUMERIC}|-)++\.)+{LETTER}{{2,}}",
        r"(?<![A-Za-z0-9.\xc0-\u024f-])(?:[A-Za-z0-9-]{2,}+\.)+(?:com|org|net|edu|gov|info|[a-z]{2})"
        rf"(?!{_ALPHANUMERIC})(?:/{_LINK_PART}*{_LINK_END})?",
    ],
    "placeholder": [
        r"[$#%]?\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}",
        r"%[A-Z_]{3,}+%|(?<![\w%])%(?![hl]*[a-z]_|[hlz]+[a-z]%)[A-Za-z][\w.]{1,40}+(?<=[a-z])%(?![A-Za-z])",
        r"%(?:\d+\$)?#@\w++@|<%.{1,500}?%>|(?<![^\s(\"'>]):[A-Za-z]\w++",  # Apple, ERB and Laravel.
        r"(?<!\d)%(?:\d+\$|\(\w+\)|<\w+>)?[-+#']*+[\d*]*+(?:\.[\d*]+)?(?:hh|ll|[hlLzj])?[A-Za-z@]",
        r"%[sd](?![A-Za-z])",  # These may follow a digit, but not in `50%discount`.
        r"\$t?\([\w.:-]++\)|\$[A-Za-z_]\w*+\$",  # i18next, make and Chrome.
        r"%%|%\d+|\$[A-Za-z_][A-Za-z_0-9]*|&#?[A-Za-z0-9]{2,32};",
    ],
    "name": [CODE_WORD, rf"(?<!{_ALPHANUMERIC})[A-Za-z_]++\d[A-Za-z0-9_]*"],
    "number": [rf"(?:(?<![^\s(=])[-−+]?\.?)?(?:{NUMBER})"],
}


_DECLARED_CODE = re.compile("|".join(DECLARED_CODE), re.DOTALL)
_CODE_HINT = re.compile(CODE_HINT)
_UNIT = re.compile(rf" ?({UNIT})")
_PLAIN = re.compile(r"""[A-Za-z ,'"()\xc0-\u0373\u0386-\u052f‘-„-]*+[.!?:]?""")
_WORD_OR_SYMBOL = re.compile(rf"{_ALPHANUMERIC}+|\S")
_CONNECTOR = re.compile(r"[-.,:/_=]?")
_POSITIONAL = re.compile(r"%[^$({<%]*[A-Za-z@]")
_TAG_NAME = re.compile(r"[<\[]/?([\w:.-]+)")


@cache
def _span_pattern() -> re.Pattern[str]:
    """Compile the patterns on first use, as that takes longer than loading a model."""
    groups = (f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _PATTERNS.items())
    # No span starts at a space, within a word in lower case, or in a plain word before a space,
    # unless that is a key, as in `Ctrl + S`. Trying each pattern there would be slow.
    cannot_start = r" |(?<=[a-z])[a-gi-z]|[A-Za-z\xdf-\xf6][a-z\xdf-\xf6]*+,? (?!\+)"
    return re.compile(f"(?!{cannot_start})(?:{'|'.join(groups)})")


class Span(NamedTuple):
    """A `Span` is a part of a text that must be copied, with its character offsets."""

    start: int
    end: int
    text: str
    kind: Kind
    target: str = ""  # A term's translation.

    @property
    def output(self) -> str:
        """Return what the translation must have for it."""
        return self.target or self.text

    @property
    def is_closing(self) -> bool:
        return self.text.startswith(("</", "[/", "]"))

    @property
    def range(self) -> tuple[int, int]:
        return self.start, self.end

    @property
    def is_positional(self) -> bool:
        """Return whether a program identifies it by its order, as printf does `%s`."""
        return self.kind == "placeholder" and bool(_POSITIONAL.search(self.text))

    @property
    def may_be_percentage(self) -> bool:
        """Return whether it is like `%50`, which is a placeholder in Qt but 50% in Turkish."""
        return self.text[:1] == "%" and self.text[1:].isdecimal()

    def shift(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.text, self.kind, self.target)

    def neighbours(self, text: str) -> tuple[str, str]:
        """Return the characters just before and after the span. At an edge, one is empty."""
        return text[self.start - 1 : self.start], text[self.end : self.end + 1]

    def would_absorb(self, following: str) -> bool:
        """Return whether `following`, appended with no space, would be parsed as part of it."""
        match = _span_pattern().match(self.text + following)
        return bool(match and match.end() > len(self.text))


def is_plain(text: str) -> bool:
    """Return whether the text is clearly one sentence with no span. This is the fast path."""
    return bool(_PLAIN.fullmatch(text)) and not _CODE_HINT.search(text)


def lacks_markup(text: str) -> bool:
    """Return whether the text clearly has no markup. This is faster still."""
    return bool(_PLAIN.fullmatch(text))


def find_spans(text: str, oov: Set[str] = frozenset()) -> list[Span]:
    """Return the text's spans in order. `oov` holds the characters and units that a model lacks."""
    if not oov and is_plain(text):
        return []
    spans: list[Span] = []
    for span in _unmerged_spans(text, oov):
        if spans and span.start < spans[-1].end:  # It is a unit, which its number has taken in.
            continue
        unit = _UNIT.match(text, span.end) if oov and span.kind == "number" else None
        if unit and unit[1] in oov:
            span = Span(span.start, unit.end(), "", "name")
        if spans and _should_merge(spans[-1], span, text):
            previous = spans.pop()
            kind = min(previous.kind, span.kind, key=get_args(Kind).index)
            span = Span(previous.start, span.end, "", kind)  # The text is sliced once, below.
        spans.append(span)
    return [Span(start, end, text[start:end], kind) for start, end, _, kind, _ in spans]


def find_markup(text: str) -> list[Span]:
    """Return the text's tags, links and placeholders, except those that may be percentages."""
    return [span for span in find_spans(text) if span.kind in MARKUP and not span.may_be_percentage]


def find_declared_code(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _DECLARED_CODE.finditer(text)]


def add_terms(spans: list[Span], terms: list[Span]) -> list[Span]:
    """Merge terms into the spans. A term may cover a whole name or link, but no part of one."""
    starts, ends = [span.start for span in spans], [span.end for span in spans]
    dropped, kept = set(), []
    for term in terms:
        covered = spans[bisect_right(ends, term.start) : bisect_left(starts, term.end)]
        if all(
            s.kind in COVERED_BY_TERMS and term.start <= s.start < s.end <= term.end
            for s in covered
        ):
            kept.append(term)
            dropped.update(covered)
    return sorted([*kept, *(span for span in spans if span not in dropped)])


def unescape_letters(text: str) -> str:
    """Decode entities in or between words, such as `&eacute;`, but none in a tag or link."""

    def decode(match: re.Match[str]) -> str:
        character = unescape(match[0]) if match[0][0] == "&" else ""
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        if character.isspace() and before.isalpha() and after.isalpha():
            return " "
        in_word = character in ("'", "’", SOFT_HYPHEN) and after.isalpha()
        return character if character.isalpha() or in_word else match[0]

    return _span_pattern().sub(decode, text) if "&" in text else text


def is_placeholder(text: str) -> bool:
    """Return whether the whole text is one placeholder, and neither an entity nor escaped."""
    match = _span_pattern().fullmatch(text)
    return bool(match and match.lastgroup == "placeholder" and text[0] != "&" and "\\" not in text)


def pair_tags(spans: list[Span]) -> dict[int, int]:
    """Map the index of each opening tag to that of its closing tag, and the reverse."""
    partners = {}
    open_by_name: dict[str, list[int]] = {}
    for index, span in enumerate(spans):
        if span.kind != "tag":
            continue
        is_link = span.text in ("[", "![") or span.text[0] == "]"
        if (tag := _TAG_NAME.match(span.text)) or is_link:
            open_tags = open_by_name.setdefault(tag[1].lower() if tag else "[", [])
            if span.is_closing and open_tags:
                partners[index] = open_tags.pop()
                partners[partners[index]] = index
            elif not (span.is_closing or span.text.endswith("/>")):
                open_tags.append(index)
    return partners


def _unmerged_spans(text: str, oov: Set[str]) -> Iterator[Span]:
    """Yield the matches of the patterns, and the out-of-vocabulary words and symbols between."""

    def oov_spans(start: int, end: int) -> Iterator[Span]:
        for word in _WORD_OR_SYMBOL.finditer(text, start, end) if oov else ():
            if not oov.isdisjoint(word[0]):
                yield Span(*word.span(), word[0], "name" if word[0].isalnum() else "symbol")

    position = 0
    for match in _span_pattern().finditer(text):
        yield from oov_spans(position, match.start())
        yield Span(*match.span(), match[0], cast(Kind, match.lastgroup))
        position = match.end()
    yield from oov_spans(position, len(text))


def _should_merge(first: Span, second: Span, text: str) -> bool:
    """Return whether two spans form one, as in `%s:%d`, `2024-05-01` or an emoji's skin tone."""
    kinds, gap = {first.kind, second.kind}, text[first.end : second.start]
    if kinds & {"code", "tag", "piece"}:
        return False
    return not gap if "symbol" in kinds else bool(_CONNECTOR.fullmatch(gap))
