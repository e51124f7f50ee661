"""Read the pairs of a file that holds both languages, or of a zip archive of such files."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from halfpint.config.corpora import BilingualFile, Format
from halfpint.data.download import locate
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_parallel
from halfpint.data.readers import Pair, ReadContext, Unit, delimited, excel, po, records, tmx, xliff
from halfpint.data.readers.labels import MissingSidesError, language_of, pairs_from_units
from halfpint.data.readers.tables import Table
from halfpint.text.lines import MAX_LINE_CHARACTERS, UNDECODABLE
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import fitting_code

Group = dict[str, InputFile]  # Parallel plain-text files, by language code or by role.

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
SIGNATURES: dict[Format, re.Pattern[str]] = {
    "tmx": re.compile(r"\s*(?:<[?!][^>]*>\s*)*<tmx\b"),
    "xliff": re.compile(r"\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?xliff\b"),
    "jsonl": re.compile(r'[\s\[]*\{\s*"'),
    "po": re.compile(r'(?:#.*\n|\r?\n)*msgid "'),
}


def read_bilingual(context: ReadContext) -> Iterator[Pair]:
    """Yield the normalized pairs of the configured file, or of an archive's members."""
    files = select_members(context.settings)
    if groups := group_parallel_members(files, context.languages):
        yield from _read_parallel_members(groups, context)
        return
    files = corpus_files(files)
    errors = []
    for file in files:
        try:
            yield from (_normalize_pair(pair, file) for pair in _raw_pairs(file, context))
        except MissingSidesError as error:  # An archive may hold a catalogue for each language.
            errors.append(error)
    if len(errors) == len(files):
        raise errors[0]
    if errors:
        context.warnings.append(f"{len(errors)} files were left out. The first: {errors[0]}")


def detect_format(file: InputFile) -> Format | None:
    """Return the format that the suffix or the first characters show, or None for other text."""
    for name, suffixes in SUFFIXES.items():
        if file.suffix in suffixes:
            return name
    head = next(file.text_chunks())
    return next((name for name, pattern in SIGNATURES.items() if pattern.match(head)), None)


def read_units_or_tables(file: InputFile, context: ReadContext) -> Iterator[Unit] | list[Table]:
    """Call the reader for the file's format. Text of no known format is read as CSV or TSV."""
    if not next(file.byte_chunks(), None):
        return []
    match context.settings.format or detect_format(file):
        case "tmx":
            return tmx.read_units(file)
        case "xliff":
            return xliff.read_units(file)
        case "po":
            return po.read_units(file)
        case "jsonl":
            return records.read_json_units(file, strict=context.strict)
        case "parquet":
            return records.read_parquet_units(file)
        case "xlsx":
            return excel.read_tables(file, context.settings.sheet)
    return [delimited.read_table(file, context)]


def select_members(settings: BilingualFile) -> list[InputFile]:
    """Return the archive members that match `member`, or the file itself if it is no archive."""
    archive = InputFile(locate(settings.file), settings.file.encoding)
    files, pattern = archive.members(), settings.member or "*"
    selected = [
        file for file in files if file.member == pattern or fnmatchcase(file.member or "", pattern)
    ]
    if not selected:
        names = ", ".join(file.member for file in files[:10] if file.member)
        remedy = f"It holds {names}: check `member`." if names else "It is no archive of corpora."
        raise HalfpintError(f"{archive} has no member {pattern}. {remedy}")
    return selected


def group_parallel_members(files: list[InputFile], languages: Pair | tuple[()] = ()) -> list[Group]:
    """Group archive members whose names differ only in a language suffix, as OPUS's do."""
    groups: dict[object, Group] = {}
    for file in files:
        if file.member and (code := language_of(file.suffix, languages)):
            groups.setdefault(file.name.with_suffix(""), {})[code] = file
    return [group for group in groups.values() if len(group) > 1]


def corpus_files(files: list[InputFile]) -> list[InputFile]:
    """Return the files of a known format or, if there are none, all files, to read as tables."""
    return (list(filter(detect_format, files)) or files) if len(files) > 1 else files


def _read_parallel_members(groups: list[Group], context: ReadContext) -> Iterator[Pair]:
    candidates = [
        [group[code] for language in context.languages if (code := fitting_code(language, group))]
        for group in groups
    ]
    if not (file_pairs := [files for files in candidates if len(set(files)) == 2]):
        raise HalfpintError(
            f"{context.settings.name} has no files in {' and '.join(context.languages)}, but in "
            f"{', '.join(sorted({code for group in groups for code in group}))}. Check `languages`."
        )
    for source, target in file_pairs:
        context.selected_columns.append(f"{source.member} and {target.member}")
        yield from read_parallel(source, target, strict=context.strict)


def _raw_pairs(file: InputFile, context: ReadContext) -> Iterator[Pair]:
    """Yield a file's pairs. Of a workbook, read the sheets with a matching header, or the first."""
    contents = read_units_or_tables(file, context)
    if not isinstance(contents, list):
        yield from pairs_from_units(contents, file, context)
        return
    if not contents:
        raise MissingSidesError(f"{file} is empty.")
    tables = [table for table in contents if not _names_other_language(table.name, context)]
    with_header = [table for table in tables if table.layout_from_header(context)]
    selected = with_header or (tables or contents)[:1]
    for table in contents:
        if table in selected:
            yield from table.pairs(context)
        else:
            context.warnings.append(f"{table.origin} was left out. To read it, name it as `sheet`.")


def _names_other_language(name: str, context: ReadContext) -> bool:
    code = language_of(name, context.languages)
    return bool(code) and not any(fitting_code(side, [str(code)]) for side in context.languages)


def _normalize_pair(pair: Pair, file: InputFile) -> Pair:
    if max(map(len, pair)) > MAX_LINE_CHARACTERS:
        raise HalfpintError(
            f"{file}: the text that begins {max(pair, key=len)[:40]!r} is longer than "
            f"{MAX_LINE_CHARACTERS:,} characters. Remove it."
        )
    source, target = (UNDECODABLE if UNDECODABLE in side else normalize(side) for side in pair)
    return source, target
