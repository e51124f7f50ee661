"""Find the source and target column of a table, below any title and among any other columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, dropwhile, islice, zip_longest
from typing import NamedTuple

from halfpint.data.input_file import MAX_INVALID_SHARE
from halfpint.data.readers import Pair, ReadContext, labels
from halfpint.data.readers.cells import are_keys, are_labels, are_language_codes, is_prose
from halfpint.data.readers.labels import (
    SOURCE,
    TARGET,
    choose_sides,
    is_note,
    language_of,
    match_columns,
    role_of,
)
from halfpint.data.readers.path_languages import language_pair_in_name
from halfpint.data.readers.row_languages import label_by_language, may_state_language, stated_side
from halfpint.text.normalize import has_letters, normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import base_language

SAMPLE_ROWS = 1_000
MAX_HEADER_ROW = 10  # The header is among this many first rows.
MAX_PAIRS_ABOVE_HEADER = 2  # This many title rows may look like pairs.
MIN_WIDTH_SHARE = 0.1  # A number of columns counts as regular if this share of rows has it.

Row = tuple[int, list[str]]  # The row's number as the user sees it, and its cells.


class Layout(NamedTuple):
    columns: Sequence[int]  # Source and target.
    first_row: int  # An index into the sampled rows.
    header: list[str] | None = None


class Table:
    """A `Table` infers its layout from a sample of its first rows, and then streams its pairs.

    `origin` names it in messages, and `name` is the file's or sheet's name. With `allow_notes`,
    prose columns after the first two are taken for notes, and do not make the table ambiguous.
    """

    def __init__(self, origin: str, name: str, rows: Iterator[Row], *, allow_notes: bool = False):
        self.origin, self.name, self._allow_notes = origin, name, allow_notes
        nonempty = (row for row in rows if _count_filled(row[1]))
        self._rest = dropwhile(lambda row: _count_filled(row[1]) < 2, nonempty)
        self._head = list(islice(self._rest, SAMPLE_ROWS))
        self._sample = [cells for _, cells in self._head]

    def declared_languages(self, languages: Sequence[str] = ()) -> list[str]:
        """Return the codes in the header (if it has several) or in the rows, the source's first."""
        is_named = language_pair_in_name(self.name, languages)
        for index, headings in self._header_candidates:
            if is_named and index and _count_filled(self._sample[0]) >= len(self._sample[index]):
                continue  # Below a full row, `French, Italienisch` is more likely a pair.
            in_order = sorted(headings, key=lambda heading: TARGET in map(role_of, heading.split()))
            codes = [code for heading in in_order if (code := language_of(heading, languages))]
            if len(set(codes)) > 1:
                return codes
        if stated := self._stated_languages():
            return stated
        cells = (row[column] for row in self._sample[1:] for column in self._language_columns)
        return list(dict.fromkeys(cells))

    def pairs(self, context: ReadContext, check_path: Callable[..., None]) -> Iterator[Pair]:
        """Yield the pairs. Rows with language codes are swapped or skipped to fit the run.

        `check_path` is called if nothing in the table says what its languages are.
        """
        layout = self._layout(context)
        (source, target), header = layout.columns, layout.header
        headings = [header[source].strip(), header[target].strip()] if header else []
        named = f" ({', '.join(headings)})" if header else ""
        context.selected_columns.append(f"columns {source + 1} and {target + 1}{named}")
        rows, is_settled = self._body_rows(layout, context), any(map(language_of, headings))
        if not is_settled and (keys := self._language_keys(layout, context)):
            yield from self._pairs_in_stated_languages(rows, keys, layout, context)
            return
        if not (is_settled or context.settings.columns):
            check_path(has_roles=bool(header))
        yield from ((cells[source], cells[target]) for cells in rows)

    def _language_keys(self, layout: Layout, context: ReadContext) -> dict[int, str]:
        """Return the columns in which rows state their languages, each with a key that says how."""
        keys = {n: key for n, key in enumerate(layout.header or ()) if may_state_language(key)}
        if any(map(stated_side, keys.values())) or {*keys} >= {*self._code_columns} > set():
            return keys
        if context.settings.columns:
            return {}
        if len(self._code_columns) == 1:
            (column,) = self._code_columns
            code = self._sample[-1][column] if column < len(self._sample[-1]) else ""
            return {column: "lp" if language_pair_in_name(code, context.languages) else "lang"}
        return dict(zip(self._language_columns, ("source_lang", "target_lang"), strict=False))

    def _stated_languages(self) -> list[str]:
        """Return the codes in columns such as `lp` or `target_lang`, the source's first."""
        header, *rows = self._sample or [[]]
        keys = SOURCE, TARGET
        fields = (dict(zip(header, row, strict=False)) | dict.fromkeys(keys, "") for row in rows)
        units = (label_by_language(row, keys, ("", "")) or {} for row in fields)
        return list(dict.fromkeys(code for unit in units for code in unit if code not in keys))

    def _pairs_in_stated_languages(
        self, rows: Iterator[list[str]], keys: dict[int, str], layout: Layout, context: ReadContext
    ) -> Iterator[Pair]:
        """Yield the pairs of those rows whose own cells say that they have the run's languages."""
        roles, kept_count, skipped_count, other = (SOURCE, TARGET), 0, 0, ""
        keys = keys | dict(zip(layout.columns, roles, strict=True))
        for cells in rows:
            fields = {key: cells[column] for column, key in keys.items() if column < len(cells)}
            unit = label_by_language(fields, roles, context.languages)
            if unit is None:
                unit = {role: fields[role] for role in roles}
            if sides := choose_sides(tuple(unit), context.languages):
                kept_count += 1
                yield unit[sides[0]], unit[sides[1]]
            else:
                skipped_count += 1
                other = " and ".join(label for label in unit if label not in roles)
        problem = f"{self.origin}: {skipped_count:,} rows have other languages, such as {other}."
        if not kept_count:
            raise labels.MissingSidesError(f"{problem} None has the run's: check `languages`.")
        if skipped_count:
            context.warnings.append(problem)

    def _body_rows(self, layout: Layout, context: ReadContext) -> Iterator[list[str]]:
        """Yield the padded rows below the header. Skip rows with extra cells, or raise if many."""
        width = max(len(layout.header or ()) or self._regular_width(), max(layout.columns) + 1)
        padded_width = max([width, *(column + 1 for column in self._language_columns)])
        row_count = too_wide_count = first_too_wide = 0
        for number, cells in chain(self._head[layout.first_row :], self._rest):
            row_count += 1
            if len(cells) > width and _count_filled(cells[width:]):
                too_wide_count += 1
                first_too_wide = first_too_wide or number
            elif cells != layout.header:  # Concatenated files repeat the header.
                yield cells + [""] * (padded_width - len(cells))
        problem = f"{self.origin}, line {first_too_wide}: more than {width} columns"
        if too_wide_count > (0 if context.strict else MAX_INVALID_SHARE * row_count):
            raise HalfpintError(
                f"{problem} ({too_wide_count:,} of {row_count:,} rows have). Put cells that hold "
                "the separator in quotes, or give the right `separator`."
            )
        if too_wide_count:
            context.warnings.append(f"{problem}. {too_wide_count:,} such rows were left out.")

    def _layout(self, context: ReadContext) -> Layout:
        """Return the layout by column numbers, the header or the content, or else raise."""
        layout, columns = self.layout_from_header(context), context.settings.columns
        indices = [number - 1 for number in columns or () if isinstance(number, int)]
        if len(indices) == 2 and self._sample:
            return self._layout_from_indices(indices, layout)
        if not layout and not columns:
            layout = self._layout_from_content(context.languages)
        if layout:
            return layout
        widest = max(self._sample[:MAX_HEADER_ROW], key=_count_filled, default=[])
        raise labels.missing_sides_error(self.origin, context, filter(None, map(normalize, widest)))

    def layout_from_header(self, context: ReadContext) -> Layout | None:
        """Return the layout if a header row identifies the source and the target column."""
        columns, languages = context.settings.columns, context.languages
        names = columns if columns and not all(isinstance(n, int) for n in columns) else None
        for index, headings in self._header_candidates:
            cells = tuple(headings)
            sides = match_columns(cells, names) if names else choose_sides(cells, languages)
            names_both = sides and all(_names_a_side(side, languages) for side in sides)
            # A lower row must name both sides, or the pair `German, Deutsche` would be a header.
            if sides and (names or names_both or index == 0):
                return Layout([headings[side] for side in sides], index + 1, self._sample[index])
        return None

    def _layout_from_indices(self, indices: list[int], by_header: Layout | None) -> Layout:
        """Return the layout with these columns, or raise if the rows or the header lack one."""
        width = self._regular_width()
        if by_header and by_header.header:
            width = min(width, len(by_header.header))
        if max(indices) >= width:
            raise labels.MissingSidesError(
                f"{self.origin} has {width} columns, but `columns` names column "
                f"{max(indices) + 1}. Check `columns`, the header and the `separator`."
            )
        return by_header._replace(columns=indices) if by_header else Layout(indices, 0)

    def _layout_from_content(self, languages: Pair) -> Layout | None:
        """Take the two columns of prose, swapped if the table's name has the opposite direction."""
        if not self._language_columns and self.declared_languages(languages):
            return None  # The header names other languages.
        columns = self._prose_columns(1) or self._prose_columns(0)
        if self._allow_notes:
            columns = self._without_labels(columns, 1)
            varied = [column for column in columns if not self._is_categorical(column)]
            columns = (varied if len(varied) > 1 else columns)[:2]
        headings = [
            cell for n, cell in enumerate(self._sample[0] if columns else ()) if n in columns
        ]
        if len(columns) != 2 or (any(map(is_note, headings)) and any(map(_names_a_side, headings))):
            return None
        in_name = [*map(base_language, language_pair_in_name(self.name, languages) or ())]
        if in_name[::-1] == [*map(base_language, languages)] and not self._language_columns:
            columns = columns[::-1]
        return Layout(columns, first_row=int(self._has_unlabelled_header()))

    @cached_property
    def _header_candidates(self) -> list[tuple[int, dict[str, int]]]:
        """Return the top rows, fullest first, as (row index, {possible side heading: column})."""
        candidates = []
        pair_like_count = 0
        for index, row in enumerate(self._sample[:MAX_HEADER_ROW]):
            prose = self._prose_columns(index + 1)
            filled = {n for n, cells in enumerate(self._columns(index + 1)) if _count_filled(cells)}
            headings = [
                (cell, column)
                for column, cell in enumerate(map(normalize, row))
                # A side may be empty in the sample. No other column may be mistaken for it then.
                if (cell and column in prose) or (column not in filled and _names_a_side(cell))
            ]
            counts = Counter(cell for cell, _ in headings)
            # A row that has a URL or an id where the rows below have theirs is one of them.
            ids = [cell for n, cell in enumerate(row) if n in filled and n not in prose]
            if not any(cell.strip() and _is_url_or_number(cell) for cell in ids):
                unique = {cell: n for cell, n in headings if counts[cell] == 1}
                candidates.append((index, self._without_keys(unique, index + 1)))
            prose_count = sum(is_prose(cell) and cell[-1] != ":" for cell, _ in headings)
            pair_like_count += prose_count >= max(2, len(prose))
            if pair_like_count > MAX_PAIRS_ABOVE_HEADER:
                break
        return sorted(candidates, key=lambda candidate: -_count_filled(self._sample[candidate[0]]))

    def _without_keys(self, headings: dict[str, int], first_row: int) -> dict[str, int]:
        """Leave out columns of keys and categories, though they be called `id` or `source`."""
        texts = self._without_labels(list(headings.values()), first_row)
        columns = dict(enumerate(self._columns(first_row)))
        cells = list(chain(*columns.values()))
        return {
            heading: column
            for heading, column in headings.items()
            if column in texts
            and not (any(columns.get(column, ())) and are_keys(heading, columns[column], cells))
        }

    def _without_labels(self, candidates: list[int], first_row: int) -> list[int]:
        """Leave out the columns of keys and categories, if two columns of text remain."""
        columns = dict(enumerate(self._columns(first_row)))
        texts = [column for column in candidates if not are_labels(columns.get(column, ()))]
        return texts if len(texts) >= 2 else candidates

    @cached_property
    def _language_columns(self) -> list[int]:
        """Return the two columns that hold each row's language codes, or [] if there are none."""
        return self._code_columns if len(self._code_columns) == 2 else []

    @cached_property
    def _code_columns(self) -> list[int]:
        return [index for index, cells in enumerate(self._columns(1)) if are_language_codes(cells)]

    def _is_categorical(self, column: int) -> bool:
        """Return whether the column's values occur at least four times each, on average."""
        values = {row[column] for row in self._sample if column < len(row)}
        return 4 * len(values) <= len(self._sample)

    def _has_unlabelled_header(self) -> bool:
        """Return whether the first row has a word above a column of numbers."""
        return any(
            has_letters(heading) and any(below) and not any(map(has_letters, below))
            for heading, *below in self._columns(0)
        )

    def _regular_width(self) -> int:
        widths = Counter(map(len, self._sample))
        min_rows = MIN_WIDTH_SHARE * len(self._sample)
        return max((width for width, rows in widths.items() if rows >= min_rows), default=0)

    def _columns(self, first_row: int) -> Iterator[tuple[str, ...]]:
        return zip_longest(*self._sample[first_row:], fillvalue="")

    def _prose_columns(self, first_row: int) -> list[int]:
        """Return the columns in which over a third of the filled cells are prose."""
        columns = enumerate(self._columns(first_row))
        prose = [n for n, cells in columns if 3 * sum(map(is_prose, cells)) > _count_filled(cells)]
        return [column for column in prose if column not in self._code_columns]


def _is_url_or_number(cell: str) -> bool:
    return "://" in cell or cell.strip().isdecimal()


def _names_a_side(heading: str, languages: Sequence[str] = ()) -> bool:
    return bool(language_of(heading, languages) or role_of(heading))


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
