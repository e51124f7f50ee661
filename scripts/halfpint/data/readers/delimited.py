"""Read CSV and TSV files, detecting the separator and the quoting from their first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from halfpint.data.input_file import InputFile
from halfpint.data.readers import ReadContext
from halfpint.data.readers.tables import Row, Table
from halfpint.text.lines import MAX_LINE_CHARACTERS
from halfpint.utils.errors import HalfpintError

SEPARATORS = "\t;|,"  # A tie goes to the earlier one, which is rarer in text.
SAMPLE_LINES = 5_000
MIN_REGULARITY = 0.5  # A separator must give this share of the rows one number of columns.

_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?', re.I)
csv.field_size_limit(MAX_LINE_CHARACTERS)


def read_table(file: InputFile, context: ReadContext) -> Table:
    """Return the file as a table. The config's `separator` and `quotes` override detection."""
    checked = file.check_encoding(file.lines(), strict=context.strict)
    lines = (f"{line}\n".replace("\r", " ") for line in checked)
    sample = list(islice(lines, SAMPLE_LINES))
    if hint := sample and _EXCEL_SEPARATOR_LINE.fullmatch(sample[0].rstrip("\n")):
        sample[0] = "\n"
    separator = context.settings.separator or (hint[1] if hint else detect_separator(sample))
    if not separator:
        raise HalfpintError(
            f"{file} has no columns between tabs, commas, semicolons or bars. Give its "
            "`separator`, or, if it holds one language, both files as {source: …, target: …}."
        )
    if (quotes := context.settings.quotes) is None:
        quotes = _detect_quoting(sample, separator) if separator in "\t|" else True
    all_lines: Iterator[str] = chain(sample, lines)
    if quotes is None:
        all_lines = _warn_at_first_quote(file, all_lines, separator, context.warnings)
    if quotes:
        rows = _parse_csv(file, all_lines, separator)
    else:
        rows = enumerate((line[:-1].split(separator) for line in all_lines), start=1)
    return Table(str(file), file.name.name, rows, allow_notes=separator == "\t")


def detect_separator(sample: list[str], candidates: str = SEPARATORS) -> str | None:
    """Return the candidate that splits the lines most regularly, or None if none does."""

    def score(separator: str) -> float:
        split = [line.split(separator) for line in sample] if separator in "\t|" else []
        if separator == "\t" and _multi_column_share(split) > MIN_REGULARITY:
            return 2  # Prose has no tabs, so tabs win even if the rows are ragged.
        parsed: list[list[str]] = []
        with suppress(csv.Error):
            parsed += csv.reader(sample, delimiter=separator)
        return max(_regularity(split), _regularity(parsed))

    scores = {separator: score(separator) for separator in candidates}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= MIN_REGULARITY else None


def _count_widths(rows: Iterable[list[str]]) -> Counter[int]:
    return Counter(len(row) for row in rows if any(map(str.strip, row)))


def _multi_column_share(rows: list[list[str]]) -> float:
    widths = _count_widths(rows)
    return 1 - widths[1] / widths.total() if widths else 0


def _regularity(rows: list[list[str]]) -> float:
    """Return the share of rows that have the commonest number of columns above one."""
    widths = _count_widths(rows)
    commonest = max((count for width, count in widths.items() if width > 1), default=0)
    return commonest / (widths.total() or 1)


def _detect_quoting(sample: list[str], separator: str) -> bool | None:
    """Return True if double quotes are CSV syntax, False if they are text, or None if unclear."""
    split = [line[:-1].split(separator) for line in sample]
    reader = csv.reader(sample, delimiter=separator, strict=True)
    parsed: list[list[str]] = []
    try:
        parsed += reader
    except csv.Error:
        if reader.line_num < SAMPLE_LINES:  # Otherwise the sample may just end inside a cell.
            return False
    cells = [cell for row in split for cell in row if any(map(str.isalpha, cell))]
    has_escapes = any(_is_quoted(cell) and '""' in cell[1:-1] for cell in cells)
    if _regularity(parsed) > _regularity(split) or has_escapes or all(map(_is_quoted, cells)):
        return True
    return False if any('"' in cell and not _is_quoted(cell) for cell in cells) else None


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _warn_at_first_quote(
    file: InputFile, lines: Iterator[str], separator: str, warnings: list[str]
) -> Iterator[str]:
    for number, line in enumerate(lines, start=1):
        yield line
        if line.startswith('"') or f'{separator}"' in line:
            warnings.append(
                f"{file}, line {number}: the quotes around a cell were kept as text. "
                "Set `quotes: true` if they are CSV syntax, or `quotes: false` if they are text."
            )
            break
    yield from lines


def _parse_csv(file: InputFile, lines: Iterator[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            yield first_line, cells
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise HalfpintError(
            f"{file}, line {first_line}: a quote is out of place ({error}). Fix it, or, if this "
            "file's quotes are text, set `quotes: false`."
        ) from None
