"""Read the terms of a TBX termbase, of 2008 or of 2019."""

from collections.abc import Iterator

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair
from halfpint.data.readers.xml_stream import XML_LANG, Element, iter_elements
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.languages import fitting_code

_UNWANTED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")


def read_terms(file: InputFile, languages: Pair) -> Iterator[Pair]:
    """Pair each source term of a concept with its preferred target term, or else its first."""
    codes: set[str] = set()
    has_terms = False
    for concept in iter_elements(file, "termEntry", "conceptEntry"):
        sections = {
            section.get(XML_LANG, ""): section
            for section in concept.iter("{*}langSet", "{*}langSec")
        }
        codes.update(sections)
        source, target = (fitting_code(language, sections) for language in languages)
        if not (source and target):
            continue
        usable = [
            term for term in sections[target].iter("{*}term") if not _has_status(term, *_UNWANTED)
        ]
        for best in sorted(usable, key=lambda term: not _has_status(term, "preferred"))[:1]:
            has_terms = True
            yield from ((_text(term), _text(best)) for term in sections[source].iter("{*}term"))
    if not has_terms:
        raise HalfpintError(
            f"{file} has no terms in both {' and '.join(languages)}, but in "
            f"{', '.join(sorted(codes)) or 'no language'}. Export it with the model's languages."
        )


def _has_status(term: Element, *statuses: str) -> bool:
    notes = (_text(note).lower() for note in term.getparent().iter("{*}termNote"))
    return any(note.startswith(statuses) for note in notes)


def _text(element: Element) -> str:
    return normalize("".join(element.itertext()))
