"""Read the finished segments of XLIFF 1.2, its Trados and memoQ variants, and XLIFF 2."""

from collections.abc import Iterator, Mapping
from functools import partial

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair, Unit
from halfpint.data.readers.labels import SOURCE, TARGET, locale_in_path
from halfpint.data.readers.xml_stream import Element, iter_elements, local_name, segment_text

INLINE_CODES = ("x", "bx", "ex", "ph", "bpt", "ept", "it", "sc", "ec", "cp")
DRAFT_PREFIXES = ("new", "needs-", "initial")  # Of the `state` attribute.
MEMOQ_DRAFTS = ("NotStarted", "PreTranslated", "PartiallyEdited", "MachineTranslated", "Rejected")
TRADOS_CONFIRMED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
UNFINISHED_PAIR = "", ""


def read_units(file: InputFile) -> Iterator[Unit]:
    """Yield a unit for each translatable segment. An unfinished one has empty texts."""
    path_label = locale_in_path(file) or TARGET
    for unit in iter_elements(file, "trans-unit", "unit"):
        if _inherited_attribute(unit, "translate") == "no":
            continue
        source_label = _inherited_attribute(unit, "source-language", "srcLang") or SOURCE
        target_label = _inherited_attribute(unit, "target-language", "trgLang") or path_label
        for source, target in _v2_pairs(unit) if local_name(unit) == "unit" else _v1_pairs(unit):
            yield {source_label: source.strip(), target_label: target.strip()}


def _v1_pairs(unit: Element) -> Iterator[Pair]:
    """Yield an XLIFF 1.2 unit as one pair, or as one pair per segment if it is segmented."""
    source, target = unit.find("{*}source"), unit.find("{*}target")
    if source is None or target is None or not _is_finished(unit, target):
        yield UNFINISHED_PAIR
        return
    sources, targets = _segments_by_id(unit.find("{*}seg-source")), _segments_by_id(target)
    if not (sources and targets):
        yield segment_text(source, _native_code), segment_text(target, _native_code)
        return
    levels = {seg.get("id"): seg.get("conf") for seg in unit.iterfind("{*}seg-defs/{*}seg")}
    for key, segment in sources.items():
        if key in targets and (not levels or levels.get(key) in TRADOS_CONFIRMED):
            yield segment_text(segment, _native_code), segment_text(targets[key], _native_code)
        else:
            yield UNFINISHED_PAIR


def _is_finished(unit: Element, target: Element) -> bool:
    state = target.get("state", "new" if unit.get("approved") == "no" else "")
    return not (state.startswith(DRAFT_PREFIXES) or unit.get("{MQXliff}status") in MEMOQ_DRAFTS)


def _v2_pairs(unit: Element) -> Iterator[Pair]:
    data = {tag.get("id", ""): tag.text or "" for tag in unit.iterfind("{*}originalData/{*}data")}
    native_code = partial(_native_code, data=data)
    for segment in unit.iterchildren("{*}segment"):
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if source is None or target is None or segment.get("state", "").startswith(DRAFT_PREFIXES):
            yield UNFINISHED_PAIR
        else:
            yield segment_text(source, native_code), segment_text(target, native_code)


def _segments_by_id(side: Element | None) -> dict[str, Element]:
    markers = () if side is None else side.iterfind(".//{*}mrk[@mtype='seg']")
    # Trados escapes the space in a split segment's id here, but not in its definition.
    return {marker.get("mid", "").replace("_x0020_", " "): marker for marker in markers}


def _native_code(inline: Element, data: Mapping[str, str] = {}) -> str | None:
    """Return the markup that an inline element represents, or None if it only wraps text."""
    if inline.get("mtype") == "x-sdl-deleted":
        return ""
    if local_name(inline) not in INLINE_CODES:
        return None
    hints = map(inline.get, ("equiv-text", "disp", "equiv", "ctype"))
    return next(filter(None, (inline.text, data.get(inline.get("dataRef", "")), *hints)), "")


def _inherited_attribute(unit: Element, *names: str) -> str | None:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), None)
