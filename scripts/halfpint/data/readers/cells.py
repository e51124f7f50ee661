"""Tell text from the ids, numbers and language codes that stand beside it in tables and records."""

import re
from collections.abc import Sequence

from halfpint.data.readers.labels import language_of
from halfpint.text.normalize import has_letters

MIN_METADATA_SHARE = 0.9
# These headings are also the codes of Indonesian and Norwegian.
ID_HEADINGS = ("id", "no", "no.")

# Matches a cell such as `menu.open`, `ID_7`, `a1f3`, a URL or a timestamp.
_IDENTIFIER = re.compile(r"[A-Za-z0-9-]*(?:[_.:/][\w/]|\d)[!-~]*", re.ASCII)
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_]\w{2,4})*")


def is_prose(cell: str) -> bool:
    return has_letters(cell) and not _IDENTIFIER.fullmatch(cell.strip())


def are_language_codes(cells: Sequence[str]) -> bool:
    """Return whether the cells are a few language codes, each repeated. Short words are not."""
    is_repeated = len(cells) > 2 * len(distinct := set(cells))
    return is_repeated and all(_LANGUAGE_CODE.fullmatch(c) and language_of(c) for c in distinct)


def are_metadata(cells: Sequence[str]) -> bool:
    """Return whether a column holds ids, numbers or language codes, and so is no translation."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    metadata_count = sum(not is_prose(cell) for cell in filled)
    return bool(filled) and (
        metadata_count >= MIN_METADATA_SHARE * len(filled) or are_language_codes(filled)
    )


def are_keys(heading: str, cells: Sequence[str], all_cells: Sequence[str]) -> bool:
    """Return whether a column called `id` holds single words, where the others hold sentences."""

    def has_space(cell: str) -> bool:
        return " " in cell.strip()

    is_named_so = heading.strip().lower() in ID_HEADINGS
    has_sentences = sum(map(has_space, all_cells)) > len(cells) / 2
    return is_named_so and has_sentences and not any(map(has_space, cells))
