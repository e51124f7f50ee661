"""Find what to translate in a document, and write its translation with all else unchanged.

Each format's module has a `parse`, which cuts the document's text into `Part`s. Nothing is
serialized anew, so comments, ids and layout stay as they were.
"""

from importlib import import_module
from pathlib import PurePath

from halfpint.documents.parts import Languages, MalformedError, Part
from halfpint.utils.errors import HalfpintError

SUFFIXES = {
    "html": (".html", ".htm", ".xhtml"),
    "markdown": (".md", ".markdown"),
    "json": (".json", ".arb"),
    "po": (".po", ".pot"),
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
}
FORMATS = ("text", *SUFFIXES)


def format_of(name: PurePath) -> str:
    """Return the format that a file's suffix shows, or else `text`."""
    return next(
        (key for key, suffixes in SUFFIXES.items() if name.suffix.lower() in suffixes), "text"
    )


def parse(text: str, file_format: str, languages: Languages, origin: object) -> list[Part]:
    """Cut a document into parts. `origin` names it in an error."""
    if file_format not in SUFFIXES:
        raise HalfpintError(f"unknown format {file_format!r}. Use one of: {', '.join(FORMATS)}.")
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    try:
        return [
            mark,
            *import_module(f"{__name__}.{file_format}").parse(text[len(mark) :], languages),
        ]
    except MalformedError as error:
        raise HalfpintError(f"{origin}, line {error.line}: {error.problem}") from None
