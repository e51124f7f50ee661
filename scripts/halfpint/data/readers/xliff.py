"""Read the finished segments of XLIFF 1.2, its Trados, memoQ and Phrase variants, and XLIFF 2."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from halfpint.data.input_file import InputFile
from halfpint.data.readers import ReadContext, Unit
from halfpint.data.readers.labels import SOURCE, TARGET
from halfpint.data.readers.path_languages import locale_in_path
from halfpint.data.readers.xml_stream import (
    XML_LANG,
    Element,
    iter_elements,
    local_name,
    segment_text,
)
from halfpint.text.spans import is_placeholder

INLINE_CODES = ("x", "bx", "ex", "ph", "bpt", "ept", "it", "sc", "ec", "cp")
DRAFT_PREFIXES = ("new", "needs-", "initial")  # Of the `state` attribute.
APPROVED_STATES = ("final", "signed-off", "reviewed")
MEMOQ_DRAFTS = (
    *("NotStarted", "PreTranslated", "PartiallyEdited", "Edited", "AssembledFromFragments"),
    *("MachineTranslated", "Rejected"),
)
TRADOS_CONFIRMED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
PHRASE_CONFIRMED = "{http://www.memsource.com/mxlf/2.0}confirmed"

# In a tool's own `state`, a `state-qualifier` or a `subState`, these mark a mere proposal.
_SUGGESTED = re.compile(r"\b(mt|machine|suggestion|fuzzy|rejected|draft)\b", re.I)
_ANGULAR_ID = re.compile(r"(INTERPOLATION|PH|ICU)(_\d+)?")  # These codes stand for a value.
_PHRASE_TAG = re.compile(r"\{(\d+|[biu_^]{1,4})>|<(\d+|[biu_^]{1,4})\}|\{(\d+|j)\}")


class Segment(NamedTuple):
    source: Element | None
    target: Element | None
    draft_reason: str | None  # Why it does not count as finished.


def read_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    """Yield a unit for each translatable segment. An unfinished one has empty texts."""
    path_label = locale_in_path(file) or TARGET
    for unit in iter_elements(file, "trans-unit", "unit"):
        if _inherited_attribute(unit, "translate") == "no":
            continue
        data = {tag.get("id"): tag.text or "" for tag in unit.iterfind("{*}originalData/{*}data")}
        labels = (
            _language(unit, "source", "source-language", "srcLang") or SOURCE,
            _language(unit, "target", "target-language", "trgLang") or path_label,
        )
        for segment in _v2_segments(unit) if local_name(unit) == "unit" else _v1_segments(unit):
            texts = _texts(segment, data)
            if PHRASE_CONFIRMED in unit.attrib:  # Phrase writes its tags as text.
                texts = [_PHRASE_TAG.sub("", text) for text in texts]
            is_usable = all(map(str.strip, texts)) and context.accepts(segment.draft_reason)
            yield {
                label: text.strip() * is_usable for label, text in zip(labels, texts, strict=True)
            }


def _v1_segments(unit: Element) -> Iterator[Segment]:
    """Yield an XLIFF 1.2 unit as one segment, or as several if it is segmented."""
    source, target = unit.find("{*}source"), unit.find("{*}target")
    reason = None if target is None else _v1_draft_reason(unit, target)
    sources, targets = _segments_by_id(unit.find("{*}seg-source")), _segments_by_id(target)
    if not (sources and targets):
        yield Segment(source, target, reason)
        return
    levels = {seg.get("id"): seg.get("conf") for seg in unit.iterfind("{*}seg-defs/{*}seg")}
    for key, segment in sources.items():
        is_confirmed = not levels or levels.get(key) in TRADOS_CONFIRMED
        yield Segment(segment, targets.get(key), reason if is_confirmed else "not confirmed")


def _v1_draft_reason(unit: Element, target: Element) -> str | None:
    state, qualifier = target.get("state", ""), target.get("state-qualifier", "")
    if state.startswith(DRAFT_PREFIXES) or _SUGGESTED.search(state):
        return f'state="{state}"'
    if unit.get("approved") == "no" and not state:
        return 'approved="no"'
    if unit.get("{MQXliff}status") in MEMOQ_DRAFTS or unit.get(PHRASE_CONFIRMED) in ("0", "false"):
        return "not confirmed"
    is_approved = unit.get("approved") == "yes" or state in APPROVED_STATES
    return (
        f'state-qualifier="{qualifier}"'
        if _SUGGESTED.search(qualifier) and not is_approved
        else None
    )


def _v2_segments(unit: Element) -> Iterator[Segment]:
    for segment in unit.iterchildren("{*}segment"):
        state, sub_state, reason = segment.get("state", ""), segment.get("subState", ""), None
        if state.startswith(DRAFT_PREFIXES):
            reason = f'state="{state}"'
        elif _SUGGESTED.search(sub_state) and state not in APPROVED_STATES:
            reason = f'subState="{sub_state}"'
        yield Segment(segment.find("{*}source"), segment.find("{*}target"), reason)


def _segments_by_id(side: Element | None) -> dict[str, Element]:
    markers = () if side is None else side.iterfind(".//{*}mrk[@mtype='seg']")
    # Trados escapes the space in a split segment's id here, but not in its definition.
    return {marker.get("mid", "").replace("_x0020_", " "): marker for marker in markers}


def _texts(segment: Segment, data: Mapping[str, str]) -> list[str]:
    if segment.source is None or segment.target is None:
        return ["", ""]
    # A target's code often has only its id, and leaves the rest to the source's.
    originals = {
        (inline.tag, inline.get("id")): inline
        for inline in segment.source.iterdescendants()
        if inline.get("id")
    }
    options = partial(_native_code, data, originals), partial(_wrapper_code, data, originals)
    return [segment_text(side, *options) for side in segment[:2]]


def _native_code(
    data: Mapping[str, str], originals: Mapping[tuple[str, str], Element], inline: Element
) -> str | None:
    """Return the markup that an inline element represents, or None if it only wraps text."""
    if inline.get("mtype") == "x-sdl-deleted":
        return ""
    if local_name(inline) not in INLINE_CODES:
        return None
    if local_name(inline) == "cp":  # A control character.
        return " "
    if _ANGULAR_ID.fullmatch(name := inline.get("id", "")):
        stated = inline.get("equiv-text") or originals.get((inline.tag, name), inline).get(
            "equiv-text"
        )
        return stated if stated and is_placeholder(stated) else f"{{{name}}}"
    names = ("equiv-text", "disp", "equiv", "ctype", "subType")
    candidates = (
        candidate
        for element in (inline, originals.get((inline.tag, inline.get("id")), inline))
        for candidate in (element.text, data.get(element.get("dataRef")), *map(element.get, names))
    )
    return next(filter(None, candidates), "")


def _wrapper_code(
    data: Mapping[str, str], originals: Mapping[tuple[str, str], Element], inline: Element
) -> str:
    """Return the markup that opens a pair of codes around text, as far as the file says."""
    candidates = (
        candidate
        for element in (inline, originals.get((inline.tag, inline.get("id")), inline))
        for candidate in (
            data.get(element.get("dataRefStart")),
            *map(element.get, ("dispStart", "ctype")),
        )
    )
    return next(filter(None, candidates), "")


def _language(unit: Element, side: str, *attributes: str) -> str | None:
    """Return a side's own xml:lang, or else the language that its file states."""
    element = next(unit.iterfind(f"{{*}}{side}"), None)
    element = unit.find(f"{{*}}segment/{{*}}{side}") if element is None else element
    own = None if element is None else element.get(XML_LANG)
    return own or _inherited_attribute(unit, *attributes)


def _inherited_attribute(unit: Element, *names: str) -> str | None:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), None)
