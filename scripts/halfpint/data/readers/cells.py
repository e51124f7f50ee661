"""Tell text from the ids, numbers and language codes that stand beside it in tables and records."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

from halfpint.data.readers.labels import MissingSidesError, language_of
from halfpint.text.normalize import has_letters

MIN_METADATA_SHARE = 0.9
ROWS_PER_CATEGORY = 10  # A dictionary has fewer rows for each headword.
ID_HEADINGS = ("id", "no", "no.", "key")  # The first two are also codes of languages.
SAMPLE_PAIRS, MIN_SAMPLE_PAIRS = 200, 2

Texts = TypeVar("Texts", bound=tuple[str, ...])

# Matches a cell such as `menu.open`, `ID_7`, `a1f3`, a URL or a timestamp.
_IDENTIFIER = re.compile(r"[A-Za-z0-9-]*(?:[_.:/][\w/]|\d)[!-~]*", re.ASCII)
_CAMEL_CASE = re.compile(r"[a-z]+[A-Z]\w*", re.ASCII)
# Matches a cell such as `news`, `Row 7` or `Speaker A`.
_CATEGORY = re.compile(r"[\w-]{1,20}(?: #?\d+| [A-Z])?", re.ASCII)
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_]\w{2,4})*")


def is_prose(cell: str) -> bool:
    return has_letters(cell) and not _IDENTIFIER.fullmatch(cell.strip())


def are_language_codes(cells: Sequence[str]) -> bool:
    """Return whether the cells are a few languages, each repeated. Short words are not."""
    is_repeated = len(cells) > 2 * len(distinct := set(cells))
    return is_repeated and all(
        (_LANGUAGE_CODE.fullmatch(cell) or cell.istitle()) and language_of(cell)
        for cell in distinct
    )


def are_metadata(cells: Sequence[str]) -> bool:
    """Return whether a column holds ids, numbers or language codes, and so is no translation."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    metadata_count = sum(not is_prose(cell) for cell in filled)
    return bool(filled) and (
        metadata_count >= MIN_METADATA_SHARE * len(filled) or are_language_codes(filled)
    )


def are_labels(cells: Sequence[str]) -> bool:
    """Return whether a column holds a program's keys, or a few categories that may be numbered.

    Unlike metadata, these could be a glossary's terms. They count only beside other text.
    """
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) < 3 or not all(map(_CATEGORY.fullmatch, filled)):
        return False
    if 2 * sum(bool(_CAMEL_CASE.fullmatch(cell)) for cell in filled) >= len(filled):
        return True
    categories = {re.sub(r"\d+", "0", cell) for cell in filled}
    return len(categories) <= max(1, len(filled) // ROWS_PER_CATEGORY)


def are_keys(heading: str, cells: Sequence[str], all_cells: Sequence[str]) -> bool:
    """Return whether a column called `id` holds single words, where the others hold sentences."""

    def has_space(cell: str) -> bool:
        return " " in cell.strip()

    is_named_so = heading.strip().lower() in ID_HEADINGS
    has_sentences = sum(map(has_space, all_cells)) > len(cells) / 2
    return is_named_so and has_sentences and not any(map(has_space, cells))


def refuse_metadata(
    pairs: Iterator[Texts], origin: object, remedy: str, *, or_labels: bool = False
) -> Iterator[Texts]:
    """Return the pairs, or raise if one side of the first is no text although the other is."""
    sample = list(islice(pairs, SAMPLE_PAIRS))
    complete = list(dict.fromkeys(filter(all, sample)))
    sides = list(zip(*complete, strict=True)) if len(complete) >= MIN_SAMPLE_PAIRS else []
    is_metadata = [are_metadata(side) or (or_labels and are_labels(side)) for side in sides]
    if sum(is_metadata) == 1:
        side = is_metadata.index(True)
        raise MissingSidesError(
            f"{origin}: the {('source', 'target')[side]} side holds ids, numbers or language "
            f"codes, such as {sides[side][0][:40]!r}, and no text. {remedy}."
        )
    return chain(sample, pairs)
