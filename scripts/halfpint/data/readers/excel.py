"""Read the sheets of Excel and OpenDocument workbooks."""

import zlib
from collections.abc import Iterator
from zipfile import ZipFile, is_zipfile

from lxml.etree import XMLSyntaxError
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from halfpint.data.input_file import ZIP_ERRORS, InputFile
from halfpint.data.readers.sheet_extent import check_extent
from halfpint.data.readers.tables import Row, Table
from halfpint.utils.errors import HalfpintError

MAX_BYTES = 1e9


def read_tables(file: InputFile, sheet_name: str | None) -> list[Table]:
    """Return the named sheet, or else all visible ones, as tables. Leave out empty sheets."""
    with file.as_plain_file(MAX_BYTES) as path, path.open("rb") as stream:
        try:
            if is_zipfile(path):
                with ZipFile(path) as parts:
                    file.check_size(sum(part.file_size for part in parts.infolist()), MAX_BYTES)
                    check_extent(file, parts)
            book = CalamineWorkbook.from_filelike(stream)
            if sheet_name and sheet_name not in book.sheet_names:
                raise HalfpintError(
                    f"{file} has no sheet {sheet_name!r}. Set `sheet` to one of: "
                    f"{', '.join(book.sheet_names)}."
                )
            visible = SheetVisibleEnum.Visible
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            sheets = list(map(book.get_sheet_by_name, [sheet_name] if sheet_name else shown))
        except (CalamineError, XMLSyntaxError, zlib.error, *ZIP_ERRORS) as error:
            raise file.read_error(error) from None
    sheets = [sheet for sheet in sheets if sheet.height]
    return [Table(f"{file}, sheet {sheet.name!r}", sheet.name, _rows(sheet)) for sheet in sheets]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    # Keep the empty area, so that rows and columns have the numbers that the user sees.
    for number, cells in enumerate(sheet.to_python(skip_empty_area=False), start=1):
        yield number, list(map(_cell_text, cells))


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
