"""Finding the two sides in a table, under whatever title and beside whatever other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, zip_longest
from typing import NamedTuple

from halfpint.data.formats import Pair, Reading
from halfpint.data.formats.labels import choose_sides, find_given, language_of, no_sides, role_of
from halfpint.data.reading import TOLERATED_SHARE
from halfpint.messages import HalfpintError
from halfpint.text.normalize import has_letters, normalize

SAMPLE_ROWS = 1_000
TITLE_ROWS = 10  # The header is among this many.
USUAL_SHARE = 0.1  # Of rows, from which a number of columns is no accident.

# Such as `menu.open`, `ID_7`, `a1f3`, a link, or a time stamp.
_KEY = re.compile(r"[A-Za-z0-9-]*(?:[_.:/][\w/]|\d)[!-~]*", re.ASCII)


class Row(NamedTuple):
    number: int
    cells: list[str]


class Layout(NamedTuple):
    columns: Sequence[int]  # Source and target.
    body: int  # Where the pairs begin, among the sample's rows.
    header: list[str] | None = None


class Table:
    def __init__(self, name: str, rows: Iterator[Row], *, first_two: bool = False) -> None:
        """With `first_two`, it is the format's custom that further columns are notes."""
        self.name, self._first_two = name, first_two
        filled = (row for row in rows if any(map(str.strip, row.cells)))
        self._rows = dropwhile(lambda row: _filled(row.cells) < 2, filled)
        self._sample = list(islice(self._rows, SAMPLE_ROWS))

    def possible_headers(self) -> Iterator[dict[str, int]]:
        """For each of the first rows, its cells that could head a side, and their columns."""
        for index, row in enumerate(self._sample[:TITLE_ROWS]):
            cells, columns = list(map(normalize, row.cells)), self._text_columns(index + 1)
            filled = [any(map(str.strip, column)) for column in self._columns(index + 1)]
            headings = [
                (cell, own)
                for own, cell in enumerate(cells)
                # A side may be empty so far. Another column must not pass for it then.
                if (cell and own in columns) or (not any(filled[own : own + 1]) and _is_side(cell))
            ]
            repeats = Counter(heading for heading, _ in headings)
            yield {heading: own for heading, own in headings if repeats[heading] == 1}

    def headed_layout(self, reading: Reading) -> Layout | None:
        given, languages = reading.settings.columns, reading.languages
        by_name = given if given and not all(isinstance(own, int) for own in given) else None
        for index, headings in enumerate(self.possible_headers()):
            labels = tuple(headings)
            sides = find_given(labels, by_name) if by_name else choose_sides(labels, languages)
            named = sides and all(_is_side(own, languages) for own in sides)
            # A row further down needs both names, or `German, Deutsche` would hide those above.
            if sides and (named or by_name or not index):
                return Layout(
                    [headings[own] for own in sides], index + 1, self._sample[index].cells
                )
        return None

    def pairs(self, reading: Reading) -> Iterator[Pair]:
        layout = self._layout(reading)
        (source, target), header = layout.columns, layout.header
        reading.choices.append(
            f"columns {source + 1} and {target + 1}"
            + (f", headed {header[source].strip()} and {header[target].strip()}" if header else "")
        )
        width = max(len(header) if header else self._usual_width(), source + 1, target + 1)
        count, overfull, first = 0, 0, 0
        for number, cells in chain(self._sample[layout.body :], self._rows):
            count += 1
            if len(cells) > width and _filled(cells[width:]):
                overfull, first = overfull + 1, first or number
            elif cells != header:  # Files that were joined repeat it.
                cells += [""] * (width - len(cells))
                yield cells[source], cells[target]
        problem = f"{self.name}, line {first}: more than {width} columns"
        if overfull > (0 if reading.strict else TOLERATED_SHARE * count):
            raise HalfpintError(
                f"{problem} ({overfull:,} of {count:,} rows have). Put cells that hold the "
                "separator in quotes, or give the right `separator`."
            )
        if overfull:
            reading.warnings.append(f"{problem}. {overfull:,} such rows were left out.")

    def _layout(self, reading: Reading) -> Layout:
        headed, given = self.headed_layout(reading), reading.settings.columns
        if given and len(numbers := [own - 1 for own in given if isinstance(own, int)]) == 2:
            if max(numbers) < self._usual_width():
                return headed._replace(columns=numbers) if headed else Layout(numbers, 0)
        elif headed:
            return headed
        elif not given and not self._names_languages(reading.languages):
            columns = self._text_columns(1) or self._text_columns(0)
            if len(columns) == 2 or (len(columns) > 2 and self._first_two):
                return Layout(columns[:2], int(self._has_heading_over_numbers()))
        raise no_sides(self.name, reading, self._likeliest_header())

    def _names_languages(self, own: Pair) -> bool:
        return any(
            len({language_of(heading, own) for heading in headings} - {None}) > 1
            for headings in self.possible_headers()
        )

    def _has_heading_over_numbers(self) -> bool:
        return any(
            has_letters(heading) and any(below) and not any(map(has_letters, below))
            for heading, *below in self._columns(0)
        )

    def _likeliest_header(self) -> list[str]:
        rows = (row.cells for row in self._sample[:TITLE_ROWS])
        return [normalize(cell) for cell in max(rows, key=_filled, default=[]) if cell.strip()]

    def _usual_width(self) -> int:
        widths = Counter(len(row.cells) for row in self._sample)
        usual = (width for width, count in widths.items() if count >= USUAL_SHARE * widths.total())
        return max(usual, default=0)

    def _columns(self, start: int) -> Iterator[tuple[str, ...]]:
        return zip_longest(*(row.cells for row in self._sample[start:]), fillvalue="")

    def _text_columns(self, start: int) -> list[int]:
        def is_text(column: Sequence[str]) -> bool:
            cells = list(filter(None, map(str.strip, column)))
            prose = sum(has_letters(cell) and not _KEY.fullmatch(cell) for cell in cells)
            return 3 * prose > len(cells)

        return [index for index, column in enumerate(self._columns(start)) if is_text(column)]


def _is_side(heading: str, languages: Sequence[str] = ()) -> bool:
    return bool(language_of(heading, languages) or role_of(heading))


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
