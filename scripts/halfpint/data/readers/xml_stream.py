"""Stream untrusted XML, and extract the text of segments that have inline codes."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from lxml import etree

from halfpint.data.filters import unescape
from halfpint.data.input_file import InputFile
from halfpint.text.lines import UNDECODABLE
from halfpint.text.spans import is_placeholder
from halfpint.utils.errors import HalfpintError

Element: TypeAlias = etree._Element

MAX_UNIT_CHARACTERS = 50_000_000  # Trados puts a whole document before the first unit.
MAX_REFERENCE_CHARACTERS = 16
MAX_DEPTH = 100  # Each unit looks through its ancestors.
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_DECLARATION = re.compile(rb"""\A\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# XML forbids these characters, but tools write them, literally or as character references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FORBIDDEN_REFERENCE = re.compile(r"&#(?:x0*1?[0-9a-f]|x0*fff[ef]|0*(?:[12]?\d|3[01]));", re.I)
_BLOCK = (
    "br|hr|p|div|li|[uod]l|d[td]|t[rdh]|h[1-6]|tab|lb|pb|cb|line-?break|text:(?:line-break|tab|s)"
)
# A code that separates words: a line break or a block, as markup, an escape or a type's name.
_SEPARATOR = re.compile(
    rf"</?(?:w:)?(?:{_BLOCK}|mq:ch)[\s/>]|\\(?:[nrt]|line\b|par\b)|^(?:x-(?:html-)?|xlf:)?(?:{_BLOCK})$",
    re.I,
)
_WRAPPED_BY_MEMOQ = re.compile(r'<mq:rxt[^>]* val="([^"]*)".*')


def iter_elements(file: InputFile, *names: str) -> Iterator[Element]:
    """Yield each complete element with one of these names, ancestors attached, and then free it."""
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8",
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
    )
    characters_since_element = 0
    try:
        for chunk in _sanitized_chunks(file.with_declared_encoding(_DECLARATION)):
            parser.feed(chunk.encode())
            characters_since_element += len(chunk)
            for _, element in parser.read_events():
                characters_since_element = 0
                if sum(1 for _ in element.iterancestors()) > MAX_DEPTH:
                    raise HalfpintError(
                        f"{file}, line {element.sourceline}: elements are nested over "
                        f"{MAX_DEPTH} deep. Export the file again, with fewer groups."
                    )
                yield element
                _free(element)
            if characters_since_element > MAX_UNIT_CHARACTERS:
                raise HalfpintError(
                    f"{file} has {MAX_UNIT_CHARACTERS:,} characters with no complete unit. "
                    "Export it again, as TMX or XLIFF."
                )
        parser.close()
    except etree.XMLSyntaxError as error:
        problem = str(error.msg).partition(", line")[0].strip()
        raise HalfpintError(
            f"{file}, line {error.lineno or 1}: broken XML ({problem}). Fix it, or export again."
        ) from None


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def segment_text(
    segment: Element,
    native_code: Callable[[Element], str | None],
    wrapper_code: Callable[[Element], str] = lambda inline: "",
) -> str:
    """Return a segment's text, with what its inline codes stand for in the text.

    `native_code` returns the markup that an inline element represents, or None if it wraps text.
    `wrapper_code` then returns the markup around that text.
    """
    if not len(segment):
        return segment.text or ""
    parts, walk = [], etree.iterwalk(segment, events=("start", "end"))
    for event, element in walk:
        if element is segment:
            parts.append(element.text if event == "start" else "")
        elif (code := native_code(element)) is None:
            parts.append(" " * bool(_SEPARATOR.search(wrapper_code(element))))
            parts.append(element.text if event == "start" else element.tail)
        elif event == "start":
            walk.skip_subtree()
            parts += [_code_as_text(_WRAPPED_BY_MEMOQ.sub(r"\1", code)), element.tail]
    return "".join(filter(None, parts))


def _code_as_text(code: str) -> str:
    """Return a placeholder as it is, an entity's character, a space for a separator, or nothing."""
    if is_placeholder(code):
        return code
    if code.isspace() or _SEPARATOR.search(code):
        return " "
    if code.startswith("&") and (character := unescape(code)) != code:
        return character or " "  # Unescaping also normalizes, which leaves nothing of a space.
    return code if len(code) == 1 and not code.isalnum() and code not in "<>*_`" else ""


def _sanitized_chunks(file: InputFile) -> Iterator[str]:
    """Yield the text with spaces for forbidden characters. Raise on invalid bytes or entities."""
    carry, line = "", 1
    for index, chunk in enumerate(file.text_chunks()):
        text = carry + chunk if index else chunk.lstrip()
        line += 0 if index else chunk.count("\n") - text.count("\n")
        if UNDECODABLE in text:
            raise file.encoding_error(line + text.partition(UNDECODABLE)[0].count("\n"))
        if "<!ENTITY" in text:
            raise HalfpintError(
                f"{file} declares entities, which are never expanded. Write their text in their "
                "place, and remove the DOCTYPE."
            )
        # A reference or a declaration may continue in the next chunk.
        cut = max(text.rfind(opener, -MAX_REFERENCE_CHARACTERS) for opener in "&<")
        text, carry = (text[:cut], text[cut:]) if cut >= 0 else (text, "")
        line += text.count("\n")
        yield _FORBIDDEN_REFERENCE.sub(" ", _FORBIDDEN.sub(" ", text))
    yield carry


def _free(element: Element) -> None:
    """Clear the element and delete everything before it, so that memory stays constant."""
    element.clear(keep_tail=True)
    for node in (element, *element.iterancestors()):
        while node.getprevious() is not None and (parent := node.getparent()) is not None:
            del parent[0]
