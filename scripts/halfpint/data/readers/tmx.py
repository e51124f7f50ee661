"""Translation memories in TMX 1.1 to 1.4."""

from collections.abc import Iterator

from halfpint.data.readers import Unit
from halfpint.data.readers.markup import LANGUAGE, Element, elements, name_of, text_of
from halfpint.data.stored import Stored

CODES = ("bpt", "ept", "it", "ph", "ut")


def units(file: Stored) -> Iterator[Unit]:
    """The memory's own source language comes first."""
    origin = ""
    for element in elements(file, "header", "tu"):
        if name_of(element) == "header":
            origin = element.get("srclang", "").lower()
            continue
        texts: dict[str, str] = {}
        for variant in element.iterchildren("{*}tuv"):
            language = variant.get(LANGUAGE) or variant.get("lang")
            for segment in variant.iterchildren("{*}seg") if language else ():
                texts.setdefault(str(language), text_of(segment, _code))
        yield {code: texts[code] for code in sorted(texts, key=lambda own: own.lower() != origin)}


def _code(inline: Element) -> str | None:
    if name_of(inline) not in CODES:
        return None
    return str(inline.text or inline.get("type", ""))
