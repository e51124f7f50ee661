"""The pairs of a file that holds both languages, or of a zip archive of such files."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from halfpint.config.corpora import BilingualFile, Format
from halfpint.data.download import locate
from halfpint.data.readers import Pair, Reading, Unit, delimited, po, records, sheets, tmx, xliff
from halfpint.data.readers.labels import NoSidesError, language_of, pairs_of_units
from halfpint.data.readers.tables import Table
from halfpint.data.reading import read_aligned
from halfpint.data.stored import Stored
from halfpint.text.lines import MAX_LINE_CHARACTERS, UNDECODABLE
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import fitting_code

SUFFIXES: dict[Format, tuple[str, ...]] = {
    "tmx": (".tmx",),
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "po": (".po", ".pot"),
    "tsv": (".tsv", ".tab"),
    "csv": (".csv",),
    "xlsx": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet",),
}
_OPENINGS: dict[Format, re.Pattern[str]] = {
    "tmx": re.compile(r"\s*(?:<[?!][^>]*>\s*)*<tmx\b"),
    "xliff": re.compile(r"\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?xliff\b"),
    "jsonl": re.compile(r'[\s\[]*\{\s*"'),
    "po": re.compile(r'(?:#.*\n|\r?\n)*msgid "'),
}


def format_of(file: Stored) -> Format | None:
    """By its name, or else by how it begins. None for text with or without columns."""
    for name, suffixes in SUFFIXES.items():
        if file.suffix in suffixes:
            return name
    opening = next(file.text())
    return next((name for name, pattern in _OPENINGS.items() if pattern.match(opening)), None)


def members(settings: BilingualFile) -> list[Stored]:
    whole = Stored(locate(settings.file), settings.file.encoding)
    every, wanted = whole.members(), settings.member or "*"
    chosen = [own for own in every if own.member == wanted or fnmatchcase(own.member or "", wanted)]
    if not chosen:
        held = ", ".join(str(own.member) for own in every[:10] if own.member)
        remedy = f"It holds {held}: check `member`." if held else "It is no archive of corpora."
        raise HalfpintError(f"{whole} has no member {wanted}. {remedy}")
    return chosen


def sides_by_suffix(files: list[Stored], own: Pair | tuple[()] = ()) -> list[dict[str, Stored]]:
    """An archive's plain files that differ only in a language's code at the end, as OPUS's do."""
    groups: dict[object, dict[str, Stored]] = {}
    for file in files:
        if file.member and (code := language_of(file.suffix, own)):
            groups.setdefault(file.name.with_suffix(""), {})[code] = file
    return [group for group in groups.values() if len(group) > 1]


def corpora_among(files: list[Stored]) -> list[Stored]:
    """Text of no known format is taken for a table only where there is nothing else."""
    return [file for file in files if format_of(file)] or files if len(files) > 1 else files


def contents(file: Stored, reading: Reading) -> Iterator[Unit] | list[Table]:
    settings = reading.settings
    if not next(file.chunks(), None):
        return []
    match settings.format or format_of(file):
        case "tmx":
            return tmx.units(file)
        case "xliff":
            return xliff.units(file)
        case "po":
            return po.units(file)
        case "jsonl":
            return records.json_units(file, strict=reading.strict)
        case "parquet":
            return records.parquet_units(file)
        case "xlsx":
            return sheets.tables(file, settings.sheet)
    return [delimited.table(file, settings, reading.warnings, strict=reading.strict)]


def read_bilingual(reading: Reading) -> Iterator[Pair]:
    files = members(reading.settings)
    if groups := sides_by_suffix(files, reading.languages):
        yield from _aligned(groups, reading)
        return
    files, misfits = corpora_among(files), []
    for file in files:
        try:
            yield from (_clean(pair, file) for pair in _raw_pairs(file, reading))
        except NoSidesError as misfit:  # As in an archive with a catalogue for each language.
            misfits.append(misfit)
    if len(misfits) == len(files):
        raise misfits[0]
    if misfits:
        reading.warnings.append(f"{len(misfits)} files were left out. The first: {misfits[0]}")


def _aligned(groups: list[dict[str, Stored]], reading: Reading) -> Iterator[Pair]:
    sides = [
        [group[code] for wanted in reading.languages if (code := fitting_code(wanted, group))]
        for group in groups
    ]
    if not (usable := [own for own in sides if len(set(own)) == 2]):
        raise HalfpintError(
            f"{reading.settings.name} has no files in {' and '.join(reading.languages)}, but in "
            f"{', '.join(sorted({code for group in groups for code in group}))}. Check `languages`."
        )
    for source, target in usable:
        reading.choices.append(f"{source.member} and {target.member}")
        yield from read_aligned(source, target, strict=reading.strict)


def _raw_pairs(file: Stored, reading: Reading) -> Iterator[Pair]:
    found = contents(file, reading)
    if not isinstance(found, list):
        yield from pairs_of_units(found, file, reading)
        return
    if not found:
        raise NoSidesError(f"{file} is empty.")
    fitting = [table for table in found if not _is_named_for_another_language(table, reading)]
    taken = [table for table in fitting if table.headed_layout(reading)] or (fitting or found)[:1]
    for table in found:
        if table in taken:
            yield from table.pairs(reading)
        else:
            reading.warnings.append(f"{table.place} was left out. To read it, name it as `sheet`.")


def _is_named_for_another_language(sheet: Table, reading: Reading) -> bool:
    code = language_of(sheet.name, reading.languages)
    return bool(code) and not any(fitting_code(own, [str(code)]) for own in reading.languages)


def _clean(pair: Pair, file: Stored) -> Pair:
    if max(map(len, pair)) > MAX_LINE_CHARACTERS:
        raise HalfpintError(
            f"{file}: the text that begins {max(pair, key=len)[:40]!r} is longer than "
            f"{MAX_LINE_CHARACTERS:,} characters. Remove it."
        )
    source, target = (UNDECODABLE if UNDECODABLE in side else normalize(side) for side in pair)
    return source, target
