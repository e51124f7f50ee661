"""Refuse a workbook with a stray cell far from its table, before its reader fills the gap."""

import re
from collections.abc import Iterator
from typing import IO
from zipfile import ZipFile

from lxml import etree

from halfpint.data.input_file import InputFile
from halfpint.utils.errors import HalfpintError

# The reader holds every cell from A1 to the last one, so at most this many may be empty.
MAX_EMPTY_CELLS, MAX_EMPTY_PER_FILLED = 2_000_000, 20
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Extent = tuple[int, int, int]  # A row's number, its last filled column, and its filled cells.


def check_extent(file: InputFile, workbook: ZipFile) -> None:
    for name in workbook.namelist():
        is_xlsx = re.fullmatch(r"xl/worksheets/[^/]+\.xml", name, re.I)
        if not (is_xlsx or name == "content.xml"):
            continue
        last_row = last_column = filled = 0
        with workbook.open(name) as part:
            for row, column, count in (_xlsx_rows if is_xlsx else _ods_rows)(part):
                last_row, last_column = max(last_row, row), max(last_column, column)
                filled += count
        if last_row * last_column > MAX_EMPTY_CELLS + MAX_EMPTY_PER_FILLED * filled:
            raise HalfpintError(
                f"{file} has a stray cell: a sheet of {filled:,} cells reaches to row "
                f"{last_row:,} and column {last_column:,}. Delete the rows and columns beyond "
                "its table (Ctrl+End goes there), or save it as TSV."
            )


def _xlsx_rows(part: IO[bytes]) -> Iterator[Extent]:
    number = 0
    for row in _elements(part, "{*}row"):
        number, last_column, column, count = int(row.get("r", number + 1)), 0, 0, 0
        for cell in row:
            letters, digits = re.findall(r"([A-Z]*)(\d*)", cell.get("r", "").upper())[0]
            place = sum((ord(c) - 64) * 26**power for power, c in enumerate(letters[::-1]))
            column = place or column + 1
            if len(cell):
                number, last_column = max(number, int(digits or 0)), max(last_column, column)
                count += 1
        if count:
            yield number, last_column, count


def _ods_rows(part: IO[bytes]) -> Iterator[Extent]:
    number, table = 0, None
    for row in _elements(part, f"{_ODS_TABLE}table-row"):
        if (parent := next(row.iterancestors(f"{_ODS_TABLE}table"), None)) is not table:
            number, table = 0, parent
        number += int(row.get(f"{_ODS_TABLE}number-rows-repeated", 1))
        last_column = column = count = 0
        for cell in row:
            column += int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
            if len(cell):
                last_column, count = column, count + 1
        if count:
            yield number, last_column, count


def _elements(part: IO[bytes], tag: str) -> Iterator[etree._Element]:
    for _, element in etree.iterparse(part, tag=tag, resolve_entities=False, huge_tree=True):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]
