"""Translate HTML. Each run of text and inline tags is a segment, and all else is copied."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from html import escape, unescape
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from halfpint.documents.parts import (
    Languages,
    MalformedError,
    Part,
    Slot,
    line_at,
    splice,
    transform,
)
from halfpint.documents.segment import Segment
from halfpint.text.normalize import has_letters

VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())  # noqa: SIM905
INLINE_CODE = frozenset("code kbd math samp svg tt var".split())  # noqa: SIM905
CODE = INLINE_CODE | {"pre", "script", "style", "textarea"}
INLINE = INLINE_CODE | frozenset(
    "a abbr b bdi bdo big cite data del dfn em font i img input ins label mark q s small span "  # noqa: SIM905
    "strike strong sub sup time u wbr".split()
)
ENDED_BY_A_SIBLING = frozenset("dd dt li option p td th tr".split())  # noqa: SIM905
TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")

# This is the code of PHP, ERB, Jinja and the like, which need not be valid HTML.
TEMPLATE = r"<\?(?:php|=).{0,2000}?\?>|<%.{0,2000}?%>|\{\{.{0,500}?\}\}+|\{%.{0,500}?%\}"

_Kind = Literal["start", "empty", "end", "text", "other"]

_ATTRIBUTE = re.compile(r"""([^\s"'<>/=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++))?""")
_TEMPLATE = re.compile(f"({TEMPLATE})", re.DOTALL)
_KEPT_SPACES = re.compile(r"((?<!\w)\xa0++|\xa0++(?!\w))")  # Not those between words.


class _Token(NamedTuple):
    kind: _Kind
    start: int
    name: str = ""
    is_protected: bool = False


class _Tokenizer(HTMLParser):
    """This parser only lists the tokens. Each ends where the next one starts."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_starts = [0, 0, *(newline.end() for newline in re.finditer("\n", text))]
        self.tokens: list[_Token] = []
        self.feed(_blank_templates(text))
        if re.match(r"<[A-Za-z!/?]", self.rawdata) and not self.cdata_elem:
            raise MalformedError(self.getpos()[0], "a tag or comment is never closed. Correct it.")
        self.close()

    def _add(self, kind: _Kind, name: str = "", is_protected: bool = False) -> None:
        line, column = self.getpos()
        self.tokens.append(_Token(kind, self._line_starts[line] + column, name, is_protected))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty" if tag in VOID else "start", tag, _is_protected(dict(attrs)))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("empty", tag, _is_protected(dict(attrs)))

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def _blank_templates(text: str) -> str:
    """Return the text with underscores for its template code. Offsets and lines stay the same."""
    return _TEMPLATE.sub(lambda code: re.sub(".", "_", code[0]), text)


def _is_protected(attributes: dict[str, str | None]) -> bool:
    classes = (attributes.get("class") or "").split()
    return (attributes.get("translate") or "").lower() == "no" or "notranslate" in classes


def parse(text: str, languages: Languages) -> list[Part]:
    if huge := re.search(r"&#\d{100}", text):  # Python refuses to convert such a number.
        raise MalformedError(
            line_at(text, huge.start()), "no character has this number. Correct it."
        )
    try:
        tokens = [*_Tokenizer(text).tokens, _Token("other", len(text))]
    except AssertionError as error:  # The parser says so of a broken `<![`.
        raise MalformedError(1, f"not valid HTML: {error}. Correct it.") from None
    edits: list[tuple[int, int, Part]] = []
    run: list[tuple[_Token, str]] = []

    def end_run(end: int) -> None:
        if run:
            edits.append((run[0][0].start, end, _run_to_part(run, languages)))
            run.clear()

    for token, end in _merge_protected(tokens):
        raw = text[token.start : end]
        is_comment = token.kind == "other" and raw.startswith("<!--")
        if token.kind == "text" or token.name in INLINE or (is_comment and run):
            run.append((token, raw))
            continue
        end_run(token.start)
        if token.kind in ("start", "empty") and not token.is_protected:
            edits.append((token.start, end, transform(_tag_parts(token, raw, languages), str)))
    end_run(len(text))
    return splice(text, edits)


def _merge_protected(tokens: list[_Token]) -> Iterator[tuple[_Token, int]]:
    """Yield each token with its end. An element that is not translated becomes one empty token."""
    index = 0
    while index + 1 < len(tokens):
        token, index = tokens[index], index + 1
        if token.kind == "start" and (token.is_protected or token.name in CODE):
            index = _after_element(tokens, index, token.name)
            token = token._replace(kind="empty", is_protected=True)
        yield token, tokens[index].start


def _after_element(tokens: list[_Token], first: int, name: str) -> int:
    """Return the index of the token after an element, whose content starts at `first`."""
    opened: Counter[str] = Counter()
    for index in range(first, len(tokens) - 1):
        token = tokens[index]
        if token.kind == "start":
            if token.name == name in ENDED_BY_A_SIBLING and not opened.total():
                return index
            opened[token.name] += 1
        elif token.kind == "end":
            if not opened[token.name]:  # It ends this element, or else its parent.
                return index + (token.name == name)
            opened[token.name] -= 1
    return len(tokens) - 1


def _run_to_part(run: list[tuple[_Token, str]], languages: Languages) -> Part:
    segment, unchanged = Segment(), list[Part]()
    for token, raw in run:
        is_tag = token.kind in ("start", "empty") and not token.is_protected
        parts = _tag_parts(token, raw, languages) if is_tag else [raw]
        unchanged += parts
        if token.kind == "text":
            _add_text(segment, raw)
        elif token.kind in ("start", "end"):
            segment.add_code("open" if token.kind == "start" else "close", *parts, pair=token.name)
        else:
            segment.add_code("word" if token.is_protected else "mark", *parts)
    if not segment.has_prose:
        return transform(unchanged, str)
    return segment.to_slot(partial(escape, quote=False), collapse=True)


def _add_text(segment: Segment, raw: str) -> None:
    for index, piece in enumerate(_TEMPLATE.split(raw)):
        if index % 2:
            segment.add_code("word" if piece.startswith(("{{", "<%=", "<?=")) else "mark", piece)
            continue
        for place, text in enumerate(_KEPT_SPACES.split(unescape(piece))):
            if place % 2:
                segment.add_code("mark", "&nbsp;" * len(text))
            else:
                segment.add_text(text)


def _tag_parts(token: _Token, raw: str, languages: Languages) -> list[Part]:
    """Return a start tag, with a slot for each attribute that a reader sees."""
    edits: list[tuple[int, int, Part]] = []
    blanked = _blank_templates(raw)
    for attribute in _ATTRIBUTE.finditer(blanked, len(token.name) + 1):
        name, value = attribute[1].lower(), attribute[2] or ""
        value = unescape(value[1:-1] if value[:1] in ("'", '"') else value)
        if (
            name in TEXT_ATTRIBUTES
            and has_letters(value)
            and raw.startswith(attribute[0], attribute.start())
        ):
            edits.append((*attribute.span(2), Slot([value], lambda texts: f'"{escape(texts[0])}"')))
        elif (
            token.name == "html"
            and name in ("lang", "xml:lang")
            and value
            and languages.knows_target
        ):
            edits.append((*attribute.span(2), f'"{escape(languages.target)}"'))
    return splice(raw, edits)
