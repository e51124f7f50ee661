"""Read the translated entries of gettext catalogues, as PO files or compiled to MO."""

import gettext
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from tempfile import NamedTemporaryFile

import polib

from halfpint.data.input_file import InputFile
from halfpint.data.readers import ReadContext, Unit
from halfpint.data.readers.accelerators import strip_accelerators
from halfpint.data.readers.labels import SOURCE, TARGET
from halfpint.data.readers.path_languages import locale_in_path
from halfpint.utils.errors import HalfpintError

MAX_BYTES = 100e6
PLURAL_COUNT = 3  # The form for this count is taken as the plural.

_DECLARATION = re.compile(rb'"Content-Type:[^"]*charset=([\w.-]+)')
# Translators answer these messages with their own names and addresses.
_CREDITS = re.compile(
    r"translators?[-_ ]credits?\s*$|(_: )?(NAME|EMAIL|ROLES) OF TRANSLATORS", re.I
)


def read_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    return _to_units(_parse(file.with_declared_encoding(_DECLARATION)), file, context)


def read_compiled_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    with file.as_plain_file(MAX_BYTES) as path:
        try:
            catalogue = polib.mofile(str(path))
        except (OSError, ValueError, LookupError, TypeError, struct.error):
            raise file.read_error("it is no valid MO file") from None
    return _to_units(catalogue, file, context)


def _to_units(
    catalogue: polib.POFile | polib.MOFile, file: InputFile, context: ReadContext
) -> Iterator[Unit]:
    """Yield a unit for each entry and for its plural. An unfinished one has empty texts."""
    source = catalogue.metadata.get("X-Source-Language", "C")
    stated = catalogue.metadata.get("Language") or catalogue.metadata.get("X-Poedit-Language")
    target = stated or locale_in_path(file) or TARGET
    labels = SOURCE if source == "C" else source, target
    singular, plural = _plural_indices(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if entry.obsolete or _CREDITS.match(entry.msgctxt or "") or _CREDITS.match(entry.msgid):
            continue
        forms = entry.msgstr_plural
        is_filled = all(forms.values()) if forms else entry.msgstr
        if not (is_filled and context.accepts("fuzzy" if "fuzzy" in entry.flags else None)):
            yield dict.fromkeys(labels, "")
            continue
        pairs = [(entry.msgid, forms.get(singular, entry.msgstr))]
        if plural in forms:
            pairs.append((entry.msgid_plural, forms[plural]))
        yield from (dict(zip(labels, strip_accelerators(*pair), strict=True)) for pair in pairs)


def _parse(file: InputFile) -> polib.POFile:
    # Given text in place of a path, polib would also end lines at U+2028.
    with NamedTemporaryFile(suffix=".po") as copy:
        for line in file.check_encoding(file.lines(), strict=True):
            copy.write(line.replace("\r", " ").encode() + b"\n")
            file.check_size(copy.tell(), MAX_BYTES)
        copy.flush()
        try:
            return polib.pofile(copy.name, encoding="utf-8")
        except OSError as error:
            line_match = re.search(r"\((line \d+)\)", str(error))
            location = f", {line_match[1]}" if line_match else ""
            raise HalfpintError(f"{file}{location}: not valid PO. Check it with msgfmt.") from None


def _plural_indices(rule: str) -> tuple[int, int]:
    """Return the indices of the singular and plural form. In Arabic, say, form 0 is for zero."""
    with suppress(ValueError, ZeroDivisionError):
        form = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])
        return form(1), form(PLURAL_COUNT)
    return 0, 1
