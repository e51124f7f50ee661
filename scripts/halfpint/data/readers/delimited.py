"""The rows of CSV and TSV files. Their first lines tell the separator, and what quotes mean."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from halfpint.config.corpora import BilingualFile
from halfpint.data.readers.tables import Row, Table
from halfpint.data.reading import checked_rows
from halfpint.data.stored import Stored
from halfpint.text.lines import MAX_LINE_CHARACTERS
from halfpint.utils.errors import HalfpintError

SEPARATORS = "\t;|,"  # In a tie, the one that text is least likely to hold.
SAMPLE_LINES = 5_000
MIN_REGULARITY = 0.5

_EXCELS_HINT = re.compile(r'"?sep=(.)"?', re.I)
csv.field_size_limit(MAX_LINE_CHARACTERS)


def table(file: Stored, settings: BilingualFile, warnings: list[str], *, strict: bool) -> Table:
    lines = (f"{line}\n".replace("\r", " ") for line in checked_rows(file, strict=strict))
    sample = list(islice(lines, SAMPLE_LINES))
    if hint := sample and _EXCELS_HINT.fullmatch(sample[0].rstrip("\n")):
        sample[0] = "\n"
    separator = settings.separator or (hint[1] if hint else find_separator(sample))
    if not separator:
        raise HalfpintError(
            f"{file} has no columns between tabs, commas, semicolons or bars. Give its "
            "`separator`, or, if it holds one language, both files as {source: …, target: …}."
        )
    quotes = settings.quotes
    if quotes is None:
        quotes = _quotes_are_syntax(sample, separator) if separator in "\t|" else True
    every = chain(sample, lines)
    if quotes:
        rows = _unquoted(file, every, separator)
    else:
        watched = _watching_quotes(file, every, separator, warnings) if quotes is None else every
        rows = (Row(number, line[:-1].split(separator)) for number, line in enumerate(watched, 1))
    return Table(str(file), file.name.name, rows, first_two=separator == "\t")


def find_separator(sample: list[str], candidates: str = SEPARATORS) -> str | None:
    def merit(separator: str) -> float:
        as_text = [line.split(separator) for line in sample] if separator in "\t|" else []
        if separator == "\t" and _share_with_columns(as_text) > MIN_REGULARITY:
            return 2  # Prose has no tabs, however ragged the rows are.
        parsed: list[list[str]] = []
        with suppress(csv.Error):
            parsed += csv.reader(sample, delimiter=separator)
        return max(_regularity(as_text), _regularity(parsed))

    merits = {separator: merit(separator) for separator in candidates}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] >= MIN_REGULARITY else None


def _widths(rows: Iterable[list[str]]) -> Counter[int]:
    return Counter(len(row) for row in rows if any(map(str.strip, row)))


def _share_with_columns(rows: list[list[str]]) -> float:
    widths = _widths(rows)
    return 1 - widths[1] / widths.total() if widths else 0


def _regularity(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest number of columns, if that is above one."""
    widths = _widths(rows)
    commonest = max((count for width, count in widths.items() if width > 1), default=0)
    return commonest / (widths.total() or 1)


def _quotes_are_syntax(sample: list[str], separator: str) -> bool | None:
    """None if nothing tells."""
    as_text = [line[:-1].split(separator) for line in sample]
    reader, parsed = csv.reader(sample, delimiter=separator, strict=True), list[list[str]]()
    try:
        parsed += reader
    except csv.Error:
        if reader.line_num < SAMPLE_LINES:  # Otherwise the sample may just end inside a cell.
            return False
    cells = [cell for row in as_text for cell in row if any(map(str.isalpha, cell))]
    if (
        _regularity(parsed) > _regularity(as_text)
        or any(_is_quoted(cell) and '""' in cell[1:-1] for cell in cells)
        or all(map(_is_quoted, cells))
    ):
        return True
    return False if any('"' in cell and not _is_quoted(cell) for cell in cells) else None


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _watching_quotes(
    file: Stored, lines: Iterator[str], separator: str, warnings: list[str]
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


def _unquoted(file: Stored, lines: Iterator[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise HalfpintError(
            f"{file}, line {start}: a quote is out of place ({error}). Mend it, or, if this "
            "file's quotes are text, set `quotes: false`."
        ) from None
