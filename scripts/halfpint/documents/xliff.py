"""Fill the empty targets of an XLIFF file, of version 1.2 or 2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from halfpint.documents.parts import (
    Languages,
    MalformedError,
    Part,
    require_language,
    splice,
    transform,
)
from halfpint.documents.segment import Segment

MAX_DEPTH = 100
MACHINE_STATE = {
    "trans-unit": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    "segment": {"state": "translated", "subState": "halfpint:machine"},
}
UNTRANSLATED = ("new", "needs-translation", "initial")  # Such a target may be a copy of its source.

_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")


@dataclass
class _Element:
    """An `_Element` knows its offsets: of its start tag, its content, its end tag, and its end."""

    tag: str
    attributes: dict[str, str]
    line: int
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    content: "list[str | _Element]" = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def children(self) -> "list[_Element]":
        return [child for child in self.content if isinstance(child, _Element)]

    def child(self, name: str) -> "_Element | None":
        return next((child for child in self.children if child.name == name), None)


def parse(text: str, languages: Languages) -> list[Part]:
    root = _parse_xml(text)
    if root.name != "xliff":
        raise MalformedError(root.line, f"its root is <{root.tag}>, and not <xliff>. Give XLIFF.")
    is_version_1 = root.attributes.get("version", "1").startswith("1")
    key = "target-language" if is_version_1 else "trgLang"
    edits = [edit for unit in _units(root, translatable=True) for edit in _fill(text, unit)]
    for element in (
        [child for child in root.children if child.name == "file"] if is_version_1 else [root]
    ):
        source = element.attributes.get("source-language") or element.attributes.get("srcLang", "")
        require_language(source, languages.source, element.line)
        if stated := element.attributes.get(key):
            require_language(stated, languages.target, element.line)
        elif languages.knows_target:
            tag = _start_tag(text, element, {key: languages.target})
            edits.append((element.start, element.content_start, tag))
    return splice(text, edits)


def _parse_xml(text: str) -> _Element:
    """Parse with expat, which unlike lxml tells where each tag is."""
    content, parser = text.encode(errors="replace"), expat.ParserCreate("utf-8")
    opened = [_Element("", {}, 0, 0, 0)]
    byte_offset = offset = 0

    def current_tag() -> tuple[int, int]:
        nonlocal byte_offset, offset
        offset += len(content[byte_offset : (byte_offset := parser.CurrentByteIndex)].decode())
        return (_TAG.match(text, offset) or refuse("a tag is malformed")).span()

    def refuse(problem: str) -> re.Match[str]:
        raise MalformedError(parser.CurrentLineNumber, f"{problem}. Export the file again.")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(opened) > MAX_DEPTH:
            refuse(f"elements are nested over {MAX_DEPTH} deep")
        opened[-1].content.append(
            element := _Element(tag, attributes, parser.CurrentLineNumber, *current_tag())
        )
        opened.append(element)

    def end(_: str) -> None:
        element = opened.pop()
        is_empty = text[element.content_start - 2] == "/"
        element.content_end, element.end = (
            (element.content_start,) * 2 if is_empty else current_tag()
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda data: opened[-1].content.append(data)
    parser.EntityDeclHandler = lambda *_: refuse(
        "it declares an entity, which XLIFF does not allow"
    )
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        problem = f"not valid XML: {expat.ErrorString(error.code)}. Export the file again."
        raise MalformedError(error.lineno, problem) from None
    return opened[0].children[0]


def _units(element: _Element, *, translatable: bool) -> Iterator[_Element]:
    translatable = element.attributes.get("translate", "yes" if translatable else "no") != "no"
    if element.name in MACHINE_STATE:
        yield from [element] if translatable and element.attributes.get("approved") != "yes" else []
    elif element.name in ("xliff", "file", "body", "group", "unit"):
        for child in element.children:
            yield from _units(child, translatable=translatable)


def _fill(text: str, unit: _Element) -> Iterator[tuple[int, int, Part]]:
    """Yield the edits that give a unit its target and its state, if it has no translation."""
    source, target = unit.child("seg-source") or unit.child("source"), unit.child("target")
    if not source or not source.content or (target and _is_translated(text, unit, source, target)):
        return
    segment, state = Segment(), MACHINE_STATE[unit.name]
    _add_content(segment, text, source)
    if unit.name == "segment":
        yield unit.start, unit.content_start, _start_tag(text, unit, state)
        state = {}
    tag = source.tag.removesuffix(source.name) + "target"
    if target:
        start, end = target.start, target.end
        opening = _start_tag(text, target, state).removesuffix(">").removesuffix("/") + ">"
    else:
        start = end = source.end
        before = text[unit.content_start : source.start]
        attributes = "".join(f" {key}={quoteattr(value)}" for key, value in state.items())
        opening = f"{before[len(before.rstrip()) :]}<{tag}{attributes}>"
    yield start, end, transform([opening, segment.to_slot(escape), f"</{tag}>"], str)


def _is_translated(text: str, unit: _Element, source: _Element, target: _Element) -> bool:
    def has_content(element: _Element) -> bool:  # Trados prepares an empty mark for each segment.
        return any(
            piece.strip() if isinstance(piece, str) else piece.name != "mrk" or has_content(piece)
            for piece in element.content
        )

    is_copy = len({text[side.content_start : side.content_end] for side in (source, target)}) == 1
    state = target.attributes.get("state") or unit.attributes.get("state")
    return has_content(target) and not (is_copy and state in UNTRANSLATED)


def _add_content(segment: Segment, text: str, element: _Element) -> None:
    for piece in element.content:
        if isinstance(piece, str):
            segment.add_text(piece)
            continue
        attributes, whole = piece.attributes, text[piece.start : piece.end]
        is_protected = attributes.get("mtype") == "protected" or attributes.get("translate") == "no"
        pair = attributes.get("rid") or attributes.get("startRef") or attributes.get("id")
        if piece.name in ("g", "pc", "mrk") and piece.content and not is_protected:
            segment.add_code("open", text[piece.start : piece.content_start], pair=piece.start)
            _add_content(segment, text, piece)
            segment.add_code("close", text[piece.content_end : piece.end], pair=piece.start)
        elif piece.name in ("bx", "bpt", "sc", "sm"):
            segment.add_code("open", whole, pair=pair)
        elif piece.name in ("ex", "ept", "ec", "em"):
            segment.add_code("close", whole, pair=pair)
        else:
            is_break = (attributes.get("ctype") or attributes.get("subType")) in ("lb", "xlf:lb")
            segment.add_code("mark" if is_break or piece.name in ("it", "cp") else "word", whole)


def _start_tag(text: str, element: _Element, changes: dict[str, str]) -> str:
    """Return an element's start tag with these attributes set, and the others as they are."""
    tag = text[element.start : element.content_start]
    tag = _ATTRIBUTE.sub(lambda match: "" if match[1] in changes else match[0], tag)
    added = "".join(f" {key}={quoteattr(value)}" for key, value in changes.items())
    ending = "/>" if tag.endswith("/>") else ">"
    return tag.removesuffix(ending).rstrip() + added + ending
