"""The finished segments of XLIFF 1.2, of Trados's and memoQ's variants, and of XLIFF 2."""

from collections.abc import Iterator, Mapping
from functools import partial

from halfpint.data.readers import Pair, Unit
from halfpint.data.readers.labels import SOURCE, TARGET
from halfpint.data.readers.markup import Element, elements, name_of, text_of
from halfpint.data.readers.names import locale_of
from halfpint.data.stored import Stored

CODES = ("x", "bx", "ex", "ph", "bpt", "ept", "it", "sc", "ec", "cp")
UNFINISHED = ("new", "needs-", "initial")  # How such states begin.
UNFINISHED_PAIR = "", ""
DRAFTS_IN_MEMOQ = (
    "NotStarted",
    "PreTranslated",
    "PartiallyEdited",
    "MachineTranslated",
    "Rejected",
)
CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")


def units(file: Stored) -> Iterator[Unit]:
    unstated = locale_of(file) or TARGET
    for unit in elements(file, "trans-unit", "unit"):
        if _inherited(unit, "translate") == "no":
            continue
        source_label = _inherited(unit, "source-language", "srcLang") or SOURCE
        target_label = _inherited(unit, "target-language", "trgLang") or unstated
        for source, target in _version_2(unit) if name_of(unit) == "unit" else _version_1(unit):
            yield {source_label: source.strip(), target_label: target.strip()}


def _version_1(unit: Element) -> Iterator[Pair]:
    source, target = unit.find("{*}source"), unit.find("{*}target")
    if source is None or target is None or not _is_finished(unit, target):
        yield UNFINISHED_PAIR
        return
    sources, targets = _marked(unit.find("{*}seg-source")), _marked(target)
    if not (sources and targets):
        yield text_of(source, _code), text_of(target, _code)
        return
    levels = {own.get("id"): own.get("conf") for own in unit.iterfind("{*}seg-defs/{*}seg")}
    for key, segment in sources.items():
        confirmed = key in targets and (not levels or levels.get(key) in CONFIRMED_IN_TRADOS)
        yield (
            (text_of(segment, _code), text_of(targets[key], _code))
            if confirmed
            else UNFINISHED_PAIR
        )


def _is_finished(unit: Element, target: Element) -> bool:
    state = target.get("state", "new" if unit.get("approved") == "no" else "")
    return not (state.startswith(UNFINISHED) or unit.get("{MQXliff}status") in DRAFTS_IN_MEMOQ)


def _version_2(unit: Element) -> Iterator[Pair]:
    data = {own.get("id", ""): own.text or "" for own in unit.iterfind("{*}originalData/{*}data")}
    code = partial(_code, data=data)
    for segment in unit.iterchildren("{*}segment"):
        source, target = segment.find("{*}source"), segment.find("{*}target")
        if source is None or target is None or segment.get("state", "").startswith(UNFINISHED):
            yield UNFINISHED_PAIR
        else:
            yield text_of(source, code), text_of(target, code)


def _marked(side: Element | None) -> dict[str, Element]:
    marks = () if side is None else side.iterfind(".//{*}mrk[@mtype='seg']")
    # Trados escapes the space in a split segment's id here, but not in its definition.
    return {mark.get("mid", "").replace("_x0020_", " "): mark for mark in marks}


def _code(inline: Element, data: Mapping[str, str] = {}) -> str | None:
    if inline.get("mtype") == "x-sdl-deleted":
        return ""
    if name_of(inline) not in CODES:
        return None
    stated = map(inline.get, ("equiv-text", "disp", "equiv", "ctype"))
    return next(filter(None, (inline.text, data.get(inline.get("dataRef", "")), *stated)), "")


def _inherited(unit: Element, *names: str) -> str | None:
    values = (own.get(name) for own in (unit, *unit.iterancestors()) for name in names)
    return next(filter(None, values), None)
