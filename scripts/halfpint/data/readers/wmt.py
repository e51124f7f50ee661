"""Read the XML in which WMT has published its test sets since 2021."""

from collections.abc import Iterator

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Unit
from halfpint.data.readers.labels import SOURCE, TARGET
from halfpint.data.readers.xml_stream import iter_elements


def read_units(file: InputFile) -> Iterator[Unit]:
    """Yield each source segment with its first reference in each language."""
    for document in iter_elements(file, "doc"):
        if document.get("testsuite"):  # These are no part of the test set, and have no reference.
            continue
        units: dict[str, dict[str, str]] = {}
        for name, role in (("src", SOURCE), ("ref", TARGET)):
            for side in document.iterchildren(name):
                for segment in side.iter("seg"):
                    if text := "".join(segment.itertext()):
                        unit = units.setdefault(segment.get("id", ""), {})
                        unit.setdefault(side.get("lang", role), text)
        yield from units.values()
