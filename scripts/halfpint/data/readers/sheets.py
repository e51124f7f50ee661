"""The sheets of Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from halfpint.data.readers.tables import Row, Table
from halfpint.data.stored import ZIP_ERRORS, Stored
from halfpint.utils.errors import HalfpintError

MAX_BYTES = 1e9


def tables(file: Stored, wanted: str | None) -> list[Table]:
    """The sheet of that name, or else all that are shown and hold anything."""
    with file.unpacked(MAX_BYTES) as path, path.open("rb") as opened:
        try:
            if is_zipfile(path):
                with ZipFile(path) as parts:
                    file.require_within(sum(part.file_size for part in parts.infolist()), MAX_BYTES)
            book = CalamineWorkbook.from_filelike(opened)
            if wanted and wanted not in book.sheet_names:
                raise HalfpintError(
                    f"{file} has no sheet {wanted!r}. Set `sheet` to one of: "
                    f"{', '.join(book.sheet_names)}."
                )
            shown = [
                own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible
            ]
            sheets = list(map(book.get_sheet_by_name, [wanted] if wanted else shown))
        except (CalamineError, *ZIP_ERRORS) as error:
            raise file.unreadable(error) from None
    return [
        Table(f"{file}, sheet {own.name!r}", own.name, _rows(own)) for own in sheets if own.height
    ]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    # With its empty area, rows and columns have the numbers that the user sees.
    for number, cells in enumerate(sheet.to_python(skip_empty_area=False), start=1):
        yield Row(number, list(map(_text, cells)))


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
