"""Streaming XML that nobody vouches for, and the text of a segment with inline codes."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from lxml import etree

from halfpint.data.stored import Stored
from halfpint.text.lines import UNDECODABLE
from halfpint.text.spans import is_placeholder
from halfpint.utils.errors import HalfpintError

Element: TypeAlias = etree._Element

LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_UNIT_CHARACTERS = 50_000_000  # Trados puts a whole document before the first unit.
MAX_REFERENCE_CHARACTERS = 16

_DECLARATION = re.compile(rb"""\A\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# What XML forbids and tools write nonetheless, as it is or as a reference.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FORBIDDEN_REFERENCE = re.compile(r"&#(?:x0*1?[0-9a-f]|x0*fff[ef]|0*(?:[12]?\d|3[01]));", re.I)
_LINE_BREAK = re.compile(r"<br\b|\\n|\\line\b|\\tab\b|^lb$|<mq:ch\b", re.I)
_WRAPPED_BY_MEMOQ = re.compile(r'<mq:rxt[^>]* val="([^"]*)".*')


def elements(file: Stored, *names: str) -> Iterator[Element]:
    """Each element of these names, whole and with its ancestors. It is gone after its turn."""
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
    unanswered = 0
    try:
        for chunk in _legal_text(file.declaring(_DECLARATION)):
            parser.feed(chunk.encode())
            unanswered += len(chunk)
            for _, element in parser.read_events():
                unanswered = 0
                yield element
                element.clear(keep_tail=True)
                _forget_what_precedes(element)
            if unanswered > MAX_UNIT_CHARACTERS:
                raise HalfpintError(
                    f"{file} goes on for {MAX_UNIT_CHARACTERS:,} characters with no whole unit. "
                    "Export it again, as TMX or XLIFF."
                )
        parser.close()
    except etree.XMLSyntaxError as error:
        problem = str(error.msg).partition(", line")[0].strip()
        raise HalfpintError(
            f"{file}, line {error.lineno or 1}: broken XML ({problem}). Mend it, or export again."
        ) from None


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def text_of(segment: Element, code_of: Callable[[Element], str | None]) -> str:
    """`code_of` gives what an inline element stands for, or None if it only wraps text."""
    if not len(segment):
        return segment.text or ""
    parts, walk = [], etree.iterwalk(segment, events=("start", "end"))
    for event, element in walk:
        if event == "end":
            parts.append("" if element is segment else element.tail)
        elif element is segment or (code := code_of(element)) is None:
            parts.append(element.text)
        else:
            walk.skip_subtree()
            code = _WRAPPED_BY_MEMOQ.sub(r"\1", code)
            parts.append(code if is_placeholder(code) else " " * bool(_LINE_BREAK.search(code)))
    return "".join(filter(None, parts))


def _legal_text(file: Stored) -> Iterator[str]:
    held, line = "", 1
    for number, chunk in enumerate(file.text()):
        text = held + chunk if number else chunk.lstrip()
        line += 0 if number else chunk.count("\n") - text.count("\n")
        if UNDECODABLE in text:
            line += text.partition(UNDECODABLE)[0].count("\n")
            raise file.wrongly_encoded(f"line {line}")
        if "<!ENTITY" in text:
            raise HalfpintError(
                f"{file} declares entities, which are never expanded. Write their text in their "
                "place, and remove the DOCTYPE."
            )
        # A reference or a declaration may go on in the next chunk.
        cut = max(text.rfind(opener, -MAX_REFERENCE_CHARACTERS) for opener in "&<")
        text, held = (text[:cut], text[cut:]) if cut >= 0 else (text, "")
        line += text.count("\n")
        yield _FORBIDDEN_REFERENCE.sub(" ", _FORBIDDEN.sub(" ", text))
    yield held


def _forget_what_precedes(element: Element) -> None:
    for own in (element, *element.iterancestors()):
        while own.getprevious() is not None and (parent := own.getparent()) is not None:
            del parent[0]
