"""Finding the two sides in a table, under whatever title and beside whatever other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, dropwhile, islice, zip_longest
from typing import NamedTuple

from halfpint.data.readers import Pair, Reading
from halfpint.data.readers.labels import (
    TARGET,
    choose_sides,
    find_given,
    language_of,
    no_sides,
    role_of,
)
from halfpint.data.readers.names import direction_in
from halfpint.data.reading import TOLERATED_SHARE
from halfpint.text.normalize import has_letters, normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language

SAMPLE_ROWS = 1_000
TITLE_ROWS = 10  # The header is among this many,
FULL_TITLE_ROWS = 2  # and under at most this many that look like pairs.
USUAL_SHARE = 0.1  # Of rows, from which a number of columns is no accident.

# Such as `menu.open`, `ID_7`, `a1f3`, a link, or a time stamp.
_KEY = re.compile(r"[A-Za-z0-9-]*(?:[_.:/][\w/]|\d)[!-~]*", re.ASCII)
_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_]\w{2,4})*")


class Row(NamedTuple):
    number: int
    cells: list[str]


class Layout(NamedTuple):
    columns: Sequence[int]  # Source and target.
    body: int  # Where the pairs begin, among the sample's rows.
    header: list[str] | None = None


class Table:
    def __init__(self, place: str, name: str, rows: Iterator[Row], *, first_two: bool = False):
        """`name` is its file's or its sheet's. With `first_two`, further columns are notes."""
        self.place, self.name, self._first_two = place, name, first_two
        filled = (row for row in rows if _filled(row.cells))
        self._rows = dropwhile(lambda row: _filled(row.cells) < 2, filled)
        self._sample = list(islice(self._rows, SAMPLE_ROWS))

    def stated_languages(self, own: Sequence[str] = ()) -> list[str]:
        """By its header or its rows, with the source's first. There are none, or several."""
        for _, headings in self._possible_headers:
            in_order = sorted(headings, key=lambda heading: TARGET in map(role_of, heading.split()))
            codes = [code for heading in in_order if (code := language_of(heading, own))]
            if len(set(codes)) > 1:
                return codes
        cells = (row.cells[column] for row in self._sample[1:] for column in self._code_columns)
        return list(dict.fromkeys(cells))

    def headed_layout(self, reading: Reading) -> Layout | None:
        given, languages = reading.settings.columns, reading.languages
        by_name = given if given and not all(isinstance(own, int) for own in given) else None
        for index, headings in self._possible_headers:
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
        headings = [header[source].strip(), header[target].strip()] if header else []
        reading.choices.append(
            f"columns {source + 1} and {target + 1}"
            + (f" ({', '.join(headings)})" if header else "")
        )
        rows = self._body(layout, reading)
        if reading.settings.columns or not self._code_columns or any(map(language_of, headings)):
            yield from ((cells[source], cells[target]) for cells in rows)
            return
        for cells in rows:
            codes = tuple(cells[column] for column in self._code_columns)
            texts = dict(zip(codes, (cells[source], cells[target]), strict=True))
            if sides := choose_sides(codes, reading.languages):
                yield texts[sides[0]], texts[sides[1]]

    def _body(self, layout: Layout, reading: Reading) -> Iterator[list[str]]:
        width = max(len(layout.header or ()) or self._usual_width(), max(layout.columns) + 1)
        count, overfull, first = 0, 0, 0
        for number, cells in chain(self._sample[layout.body :], self._rows):
            count += 1
            if len(cells) > width and _filled(cells[width:]):
                overfull, first = overfull + 1, first or number
            elif cells != layout.header:  # Files that were joined repeat it.
                yield cells + [""] * (width - len(cells))
        problem = f"{self.place}, line {first}: more than {width} columns"
        if overfull > (0 if reading.strict else TOLERATED_SHARE * count):
            raise HalfpintError(
                f"{problem} ({overfull:,} of {count:,} rows have). Put cells that hold the "
                "separator in quotes, or give the right `separator`."
            )
        if overfull:
            reading.warnings.append(f"{problem}. {overfull:,} such rows were left out.")

    def _layout(self, reading: Reading) -> Layout:
        headed, given, own = (
            self.headed_layout(reading),
            reading.settings.columns,
            reading.languages,
        )
        if given and len(numbers := [one - 1 for one in given if isinstance(one, int)]) == 2:
            if max(numbers) < self._usual_width():
                return headed._replace(columns=numbers) if headed else Layout(numbers, 0)
        elif headed:
            return headed
        elif not given and (self._code_columns or not self.stated_languages(own)):
            columns = self._text_columns(1) or self._text_columns(0)
            varied = [own for own in columns if not self._holds_categories(own)]
            if self._first_two and len(varied) > 1:
                columns = varied
            if len(columns) == 2 or (len(columns) > 2 and self._first_two):
                named = [*map(base_language, direction_in(self.name, own) or ())]
                turned = named[::-1] == [*map(base_language, own)] and not self._code_columns
                return Layout(columns[1::-1] if turned else columns[:2], self._unknown_headers())
        widest = max((row.cells for row in self._sample[:TITLE_ROWS]), key=_filled, default=[])
        raise no_sides(self.place, reading, filter(None, map(normalize, widest)))

    @cached_property
    def _possible_headers(self) -> list[tuple[int, dict[str, int]]]:
        """The first rows, the fullest first, with the cells that could head a side by column."""
        found, full = [], 0
        for index, row in enumerate(self._sample[:TITLE_ROWS]):
            cells, text = list(map(normalize, row.cells)), self._text_columns(index + 1)
            filled = [any(map(str.strip, column)) for column in self._columns(index + 1)]
            headings = [
                (cell, column)
                for column, cell in enumerate(cells)
                # A side may be empty so far. Another column must not pass for it then.
                if (cell and column in text)
                or (not any(filled[column : column + 1]) and _is_side(cell))
            ]
            repeats = Counter(heading for heading, _ in headings)
            found.append((index, {own: column for own, column in headings if repeats[own] == 1}))
            full += sum(_is_prose(own) and own[-1] != ":" for own, _ in headings) >= max(
                2, len(text)
            )
            if full > FULL_TITLE_ROWS:
                break
        return sorted(found, key=lambda own: -_filled(self._sample[own[0]].cells))

    @cached_property
    def _code_columns(self) -> list[int]:
        """The two that give each row's languages, if there are such."""
        found = [
            index
            for index, column in enumerate(self._columns(1))
            if len(column) > 2 * len(set(column))
            and all(_CODE.fullmatch(cell) and language_of(cell) for cell in column)
        ]
        return found if len(found) == 2 else []

    def _holds_categories(self, column: int) -> bool:
        values = {cell for row in self._sample for cell in row.cells[column : column + 1]}
        return 4 * len(values) <= len(self._sample)

    def _unknown_headers(self) -> int:
        """1 if the first row has words over a column of numbers."""
        return any(
            has_letters(heading) and any(below) and not any(map(has_letters, below))
            for heading, *below in self._columns(0)
        )

    def _usual_width(self) -> int:
        widths = Counter(len(row.cells) for row in self._sample)
        usual = (width for width, count in widths.items() if count >= USUAL_SHARE * widths.total())
        return max(usual, default=0)

    def _columns(self, start: int) -> Iterator[tuple[str, ...]]:
        return zip_longest(*(row.cells for row in self._sample[start:]), fillvalue="")

    def _text_columns(self, start: int) -> list[int]:
        return [
            index
            for index, column in enumerate(self._columns(start))
            if index not in self._code_columns and 3 * sum(map(_is_prose, column)) > _filled(column)
        ]


def _is_prose(cell: str) -> bool:
    return has_letters(cell) and not _KEY.fullmatch(cell.strip())


def _is_side(heading: str, languages: Sequence[str] = ()) -> bool:
    return bool(language_of(heading, languages) or role_of(heading))


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
