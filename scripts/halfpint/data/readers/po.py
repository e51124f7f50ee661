"""gettext catalogues: their translated entries, less the fuzzy and the obsolete ones."""

import gettext
import re
from collections.abc import Iterator
from contextlib import suppress
from tempfile import NamedTemporaryFile

import polib

from halfpint.data.readers import Unit
from halfpint.data.readers.labels import SOURCE, TARGET
from halfpint.data.readers.names import locale_of
from halfpint.data.reading import checked_rows
from halfpint.data.stored import Stored
from halfpint.utils.errors import HalfpintError

MAX_BYTES = 100e6
SEVERAL = 3  # The count whose form stands for the plural.

_DECLARATION = re.compile(rb'"Content-Type:[^"]*charset=([\w.-]+)')


def units(file: Stored) -> Iterator[Unit]:
    catalogue = _parse(file.declaring(_DECLARATION))
    source = catalogue.metadata.get("X-Source-Language", "C")
    target = catalogue.metadata.get("Language") or locale_of(file) or TARGET
    labels = SOURCE if source == "C" else source, target
    one, several = _forms(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if not entry.translated():
            yield from [] if entry.obsolete else [dict.fromkeys(labels, "")]
            continue
        forms = entry.msgstr_plural
        pairs = [(entry.msgid, forms.get(one, entry.msgstr))]
        if several in forms:
            pairs.append((entry.msgid_plural, forms[several]))
        yield from (dict(zip(labels, pair, strict=True)) for pair in pairs)


def _parse(file: Stored) -> polib.POFile:
    # Given text in place of a path, polib would also end lines at U+2028.
    with NamedTemporaryFile(suffix=".po") as copy:
        for line in checked_rows(file, strict=True):
            copy.write(line.replace("\r", " ").encode() + b"\n")
            file.require_within(copy.tell(), MAX_BYTES)
        copy.flush()
        try:
            return polib.pofile(copy.name, encoding="utf-8")
        except OSError as error:
            place = re.search(r"\((line \d+)\)", str(error))
            raise HalfpintError(
                f"{file}{f', {place[1]}' if place else ''}: not valid PO. Check it with msgfmt."
            ) from None


def _forms(rule: str) -> tuple[int, int]:
    """Arabic's first form, for one, is for zero."""
    with suppress(ValueError, ZeroDivisionError):
        form = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])
        return form(1), form(SEVERAL)
    return 0, 1
