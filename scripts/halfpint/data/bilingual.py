"""Read the pairs of a file that holds both languages, or of an archive or a folder of corpora."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice

from halfpint.config.corpora import BilingualFile
from halfpint.data import keyed_text
from halfpint.data.download import locate
from halfpint.data.file_formats import SUFFIXES, detect_format, is_sgml, refuse_unsupported
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_parallel
from halfpint.data.readers import (
    Pair,
    ReadContext,
    Unit,
    delimited,
    excel,
    po,
    records,
    tmx,
    wmt,
    xliff,
)
from halfpint.data.readers.cells import refuse_metadata
from halfpint.data.readers.labels import MissingSidesError, language_of
from halfpint.data.readers.path_languages import check_path_languages, locale_in_path
from halfpint.data.readers.tables import Table
from halfpint.data.readers.units import pairs_from_units, warn_of_mixed_scripts
from halfpint.text.lines import MAX_LINE_CHARACTERS, UNDECODABLE
from halfpint.text.normalize import normalize, normalize_within_layout
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language, fitting_code

Group = dict[str, InputFile]  # Parallel plain-text files, by language code or by role.

_LOCALE_IN_NAME = re.compile(
    r"(?<![^/._-])(?=([a-z]{2,3}(?:[-_](?:[A-Za-z]{2}|[A-Z][a-z]{3}))*)[/.])"
)
_ROLE_IN_NAME = re.compile(r"[-._](?:src|ref)(?=[-._])")
_OTHER_COLUMNS = "Name two columns of text with `columns`, or give a file that has both languages"


def read_bilingual(context: ReadContext) -> Iterator[Pair]:
    """Yield the normalized pairs of the configured file, or of an archive's members."""
    members = select_members(context.settings)
    groups = group_parallel_members(members, context.languages)
    grouped = {file for group in groups for file in group.values()}
    others = [file for file in members if file not in grouped]
    files = list(filter(_has_known_format, others)) if groups else corpus_files(others)
    file_pairs = _files_in_languages(groups, context)
    if groups and not (file_pairs or files):
        raise HalfpintError(
            f"{context.settings.name} has no files in {' and '.join(context.languages)}, but in "
            f"{', '.join(sorted({code for group in groups for code in group}))}. Check `languages`."
        )
    for source, target in file_pairs:
        context.selected_columns.append(f"{source.member} and {target.member}")
        yield from read_parallel(source, target, context.warnings, strict=context.strict)
    if files and any(source.suffix != target.suffix for source, target in file_pairs):
        # Beside `NAME.en` and `NAME.de`, other files are those pairs again, or notes on them.
        context.warnings.append(f"{files[0]} was left out. To read it, name it as `member`.")
        return
    errors = []
    files = _without_source_catalogues(files, context.languages)
    for file in files:
        try:
            pairs: Iterator[Pair] = (
                _normalize_pair(p, file, context) for p in _raw_pairs(file, context)
            )
            if not context.holds_terms:
                or_labels = not context.settings.columns
                pairs = refuse_metadata(pairs, file, _OTHER_COLUMNS, or_labels=or_labels)
            yield from pairs
        except MissingSidesError as error:  # An archive may hold a catalogue for each language.
            errors.append(error)
    warn_of_mixed_scripts(context)
    if len(errors) == len(files) and not file_pairs:
        raise errors[0]
    if errors:
        count = f"{len(errors):,} files were" if errors[1:] else "1 file was"
        context.warnings.append(f"{count} left out. The first: {errors[0]}")


def read_units_or_tables(file: InputFile, context: ReadContext) -> Iterator[Unit] | list[Table]:
    """Call the reader for the file's format. Text of no known format is read as CSV or TSV."""
    if not next(file.byte_chunks(), None):
        return []
    match context.settings.format or detect_format(file):
        case "tmx":
            return tmx.read_units(file, context)
        case "xliff":
            return xliff.read_units(file, context)
        case "po":
            return po.read_units(file, context)
        case "mo":
            return po.read_compiled_units(file, context)
        case "wmt":
            return wmt.read_units(file)
        case "jsonl":
            return records.read_json_units(file, context)
        case "parquet":
            return records.read_parquet_units(file, context)
        case "xlsx":
            return excel.read_tables(file, context.settings.sheet)
        case None if is_sgml(file):
            raise MissingSidesError(
                f"{file} is one side of a test set. Give both, as {{source: …, target: …}}."
            )
        case None:
            refuse_unsupported(file)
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
    """Group members whose names differ only in a language: `a.en`, or `locales/en/app.json`."""
    groups: dict[object, Group] = {}
    for file in files:
        if not file.member:
            continue
        # `.mo` is also Moldavian's old code.
        if file.suffix != ".mo" and (code := language_of(file.suffix, languages)):
            groups.setdefault(file.name.with_suffix(""), {})[code] = file
        elif file.suffix in (*keyed_text.RESOURCE_SUFFIXES, ".sgm", ".txt", ".xml"):
            name = _ROLE_IN_NAME.sub("", str(file.name))
            # The last in the path comes first, and `pt-br` before `br`.
            for match in sorted(_LOCALE_IN_NAME.finditer(name), key=lambda match: -match.end(1)):
                if code := language_of(match[1], languages):
                    groups.setdefault((name[: match.start()], name[match.end(1) :]), {})[code] = (
                        file
                    )
                    break
    parallel = [group for group in groups.values() if len(group) > 1]
    # Files such as `de.json` and `fr.json` may instead each hold pairs.
    return [group for group in parallel if not any(map(_holds_both_languages, group.values()))]


def _holds_both_languages(file: InputFile) -> bool:
    if file.suffix not in keyed_text.RESOURCE_SUFFIXES:
        return file.suffix in (".txt", ".xml") and not is_plain_text(file)
    head = next(file.text_chunks()).lstrip()
    return bool(re.match(r"\[\s*[{[]", head)) or records.starts_with_record(head)


def is_plain_text(file: InputFile) -> bool:
    """Return whether a file holds one language, and so needs a partner."""
    if file.suffix in keyed_text.RESOURCE_SUFFIXES:
        return not _holds_both_languages(file)
    if detect_format(file):
        return False
    lines = [f"{line}\n" for line in islice(file.lines(), delimited.SAMPLE_LINES)]
    return is_sgml(file) or not delimited.detect_separator(lines, "\t")


def corpus_files(files: list[InputFile]) -> list[InputFile]:
    """Return the files of a known format or, if there are none, all files, to read as tables."""
    return (list(filter(_has_known_format, files)) or files) if len(files) > 1 else files


def _has_known_format(file: InputFile) -> bool:
    return file.suffix not in (".html", ".htm") and bool(detect_format(file))


def _files_in_languages(groups: list[Group], context: ReadContext) -> list[list[InputFile]]:
    """Return the source and the target file of each group that has both."""
    candidates = (
        [group[code] for language in context.languages if (code := fitting_code(language, group))]
        for group in groups
    )
    return [files for files in candidates if len(set(files)) == 2]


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
            yield from table.pairs(context, partial(check_path_languages, file, context.languages))
        else:
            context.warnings.append(f"{table.origin} was left out. To read it, name it as `sheet`.")


def _without_source_catalogues(files: list[InputFile], languages: Pair) -> list[InputFile]:
    """Leave out English catalogues, such as `en_GB.po`, beside ones in the run's other language.

    Their message ids would otherwise pass for that other language.
    """
    catalogues = [file for file in files if file.suffix in (*SUFFIXES["po"], *SUFFIXES["mo"])]
    codes = {file: base_language(locale_in_path(file) or "") for file in catalogues}
    if not {*codes.values()} >= {*map(base_language, languages)} or len({*codes.values()}) < 2:
        return files
    if "en" not in map(base_language, languages):
        raise HalfpintError(
            f"{catalogues[0].path} has catalogues in both {' and '.join(languages)}, so their "
            "message ids are in neither. Give a corpus that pairs the two."
        )
    return [file for file in files if codes.get(file) != "en"]


def _names_other_language(name: str, context: ReadContext) -> bool:
    code = language_of(name, context.languages)
    return bool(code) and not any(fitting_code(side, [str(code)]) for side in context.languages)


def _normalize_pair(pair: Pair, file: InputFile, context: ReadContext) -> Pair:
    if max(map(len, pair)) > MAX_LINE_CHARACTERS:
        raise HalfpintError(
            f"{file}: the text that begins {max(pair, key=len)[:40]!r} is longer than "
            f"{MAX_LINE_CHARACTERS:,} characters. Remove it."
        )
    source, target = (UNDECODABLE if UNDECODABLE in side else normalize(side) for side in pair)
    keeps_layout = context.keeps_layout and target not in ("", UNDECODABLE)
    return source, normalize_within_layout(pair[1]) if keeps_layout else target
