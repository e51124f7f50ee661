"""The parts of a text that a translation has to keep as they are."""

import re
from collections.abc import Iterator, Set
from html import unescape
from typing import Literal, NamedTuple, cast

from halfpint.text.numbers import DIGITS

# A piece is one of the vocabulary's placeholders. A name or a sign has characters that the
# vocabulary lacks, or is a code such as `MP3`.
Kind = Literal["tag", "piece", "link", "placeholder", "name", "number", "sign"]
WORDLESS: tuple[Kind, ...] = ("tag", "sign")  # The sentence is whole without them.
MARKUP: tuple[Kind, ...] = ("tag", "piece", "link", "placeholder")  # One too many does harm.

UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
LETTER = rf"[^\W\d_{UNSPACED}]"  # Of a script that sets its words apart.
_ALPHANUMERIC = rf"[^\W{UNSPACED}]"
_IN_LINK = rf"[^\s<>\"“”«»()\[\]{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_LINK_PART = rf"(?:{_IN_LINK}|\({_IN_LINK}*+\)|\[{_IN_LINK}*+\])"
_LINK_END = r"(?<![.,;:!?'’])"
_IN_TAG = r"""(?:="[^"]{0,2000}+"|='[^']{0,2000}+'|[^<>])"""
_KINDS: dict[Kind, list[str]] = {
    "tag": [
        rf"</?(?:[A-Za-z][\w:.-]*+|\d+)(?:(?=[\s=]){_IN_TAG}{{0,2000}}+)?/?>",
        r"<!--.{0,2000}?-->",
        r"\[/?(?:b|i|u|s|url|color|code|quote)(?:=[^\[\]]{1,2000}+)?\]",
        r"\\[nt]",
    ],
    "piece": [r"⟦\w+⟧"],
    "link": [
        r"(?:https?://|(?<![A-Za-z])(?:[A-Za-z]{2,12}://|www\.|mailto:|[A-Z]:\\))"
        rf"{_LINK_PART}+{_LINK_END}",
        rf"(?<![.+-])(?<!{_ALPHANUMERIC})(?<!\w['%]){_ALPHANUMERIC}(?:{_ALPHANUMERIC}|[.+'%-])*+"
        rf"@(?:(?:{_ALPHANUMERIC}|-)++\.)+{LETTER}{{2,}}",
        r"(?<![A-Za-z0-9.-])(?:[A-Za-z0-9-]{2,}+\.)+(?:com|org|net|edu|gov|info|[a-z]{2})"
        rf"(?!{_ALPHANUMERIC})(?:/{_LINK_PART}*{_LINK_END})?",
    ],
    "placeholder": [
        r"[$#%]?\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}",
        r"%[A-Z_]{3,}+%",
        r"(?<!\d)%(?:\d+\$|\(\w+\)|<\w+>)?[-+#']*+[\d*]*+(?:\.[\d*]+)?(?:hh|ll|[hlLzj])?[A-Za-z@]",
        r"%[sd](?![A-Za-z])",  # After a digit too, but not in `50%discount`.
        r"%%|%\d+|\$[A-Za-z_][A-Za-z_0-9]*|&#?[A-Za-z0-9]{2,32};",
    ],
    "name": [rf"(?<!{_ALPHANUMERIC})[A-Za-z_]++\d[A-Za-z0-9_]*"],
    "number": [rf"(?:(?<![^\s(=])[-−+]?\.?)?(?:{DIGITS})"],
}
_SPAN = re.compile("|".join(f"(?P<{kind}>{'|'.join(own)})" for kind, own in _KINDS.items()))
# Most text is this, and has neither a span nor a second sentence. It is quick to tell.
_PLAIN = re.compile(r"""[A-Za-z ,'"()\xc0-\u0373\u0386-\u052f‘-„-]*+[.!?:]?""")
_TOKEN = re.compile(rf"{_ALPHANUMERIC}+|\S")
_GLUE = re.compile(r"[-.,:/_=]?")
_UNNUMBERED = re.compile(r"%[^$({<%]*[A-Za-z@]")
_TAG_NAME = re.compile(r"[<\[](/?)([\w:.-]+)")


class Span(NamedTuple):
    start: int
    end: int
    text: str
    kind: Kind

    def moved(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by, self.text, self.kind)

    @property
    def is_positional(self) -> bool:
        """Whether a program tells it from others by its turn, as with printf's `%s`."""
        return self.kind == "placeholder" and bool(_UNNUMBERED.search(self.text))


def is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text))


def find_spans(text: str, unseen: Set[str] = frozenset()) -> list[Span]:
    """In order. `unseen` are characters that the model does not know."""
    if not unseen and is_plain(text):
        return []
    spans: list[Span] = []
    for span in _every_span(text, unseen):
        if spans and _belong_together(spans[-1], span, text):
            first = spans.pop()
            kind = min(first.kind, span.kind, key=[*_KINDS, "sign"].index)
            span = Span(first.start, span.end, "", kind)
        spans.append(span)
    return [Span(start, end, text[start:end], kind) for start, end, _, kind in spans]


def with_letters_unescaped(text: str) -> str:
    """`&eacute;` and `&apos;` are parts of their words. Tags and links stay as they are."""

    def unescaped(found: re.Match[str]) -> str:
        character = unescape(found[0]) if found[0][0] == "&" else ""
        in_word = character in ("'", "’") and text[found.end() : found.end() + 1].isalpha()
        return character if character.isalpha() or in_word else found[0]

    return _SPAN.sub(unescaped, text) if "&" in text else text


def is_placeholder(text: str) -> bool:
    found = _SPAN.fullmatch(text)
    return bool(found and found.lastgroup == "placeholder" and text[0] != "&" and "\\" not in text)


def runs_on(span: Span, following: str) -> bool:
    """Whether this text, set right after it, would be read as a part of it."""
    found = _SPAN.match(span.text + following)
    return bool(found and found.end() > len(span.text))


def tag_partners(spans: list[Span]) -> dict[int, int]:
    """The index of each opening tag's closing tag, and the reverse."""
    partners, opened = {}, dict[str, list[int]]()
    for index, span in enumerate(spans):
        if span.kind == "tag" and (tag := _TAG_NAME.match(span.text)):
            waiting = opened.setdefault(tag[2].lower(), [])
            if tag[1] and waiting:
                partners[index] = waiting.pop()
                partners[partners[index]] = index
            elif not (tag[1] or span.text.endswith("/>")):
                waiting.append(index)
    return partners


def _every_span(text: str, unseen: Set[str]) -> Iterator[Span]:
    def with_unseen(start: int, end: int) -> Iterator[Span]:
        for token in _TOKEN.finditer(text, start, end) if unseen else ():
            if not unseen.isdisjoint(token[0]):
                yield Span(*token.span(), token[0], "name" if token[0].isalnum() else "sign")

    done = 0
    for found in _SPAN.finditer(text):
        yield from with_unseen(done, found.start())
        yield Span(*found.span(), found[0], cast(Kind, found.lastgroup))
        done = found.end()
    yield from with_unseen(done, len(text))


def _belong_together(first: Span, second: Span, text: str) -> bool:
    """As in `%s:%d`, `2024-05-01` or an emoji with its skin tone."""
    kinds, gap = {first.kind, second.kind}, text[first.end : second.start]
    if kinds & {"tag", "piece"}:
        return False
    return not gap if "sign" in kinds else bool(_GLUE.fullmatch(gap))
