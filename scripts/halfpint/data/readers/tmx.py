"""Read translation memories in TMX 1.1 to 1.4."""

from collections.abc import Iterator
from functools import lru_cache

from halfpint.data.input_file import InputFile
from halfpint.data.readers import ReadContext, Unit
from halfpint.data.readers.xml_stream import (
    XML_LANG,
    Element,
    iter_elements,
    local_name,
    segment_text,
)
from halfpint.utils.languages import base_language

INLINE_CODES = ("bpt", "ept", "it", "ph", "ut")
MACHINE = "MT!"  # CAT tools give this as the author of a machine translation.
DRAFT_REASON = f'creationid="{MACHINE}"'


def read_units(file: InputFile, context: ReadContext) -> Iterator[Unit]:
    """Yield each `<tu>` as {language code: text}, with the header's source language first."""
    source = ""
    for element in iter_elements(file, "header", "tu"):
        if local_name(element) == "header":
            source = element.get("srclang", "")
            continue
        texts: dict[str, str] = {}
        for variant in element.iterchildren("{*}tuv"):
            language = variant.get(XML_LANG) or variant.get("lang")
            is_draft = _is_by_machine(variant) and not context.accepts(DRAFT_REASON)
            for segment in variant.iterchildren("{*}seg") if language else ():
                texts.setdefault(
                    str(language), segment_text(segment, _native_code) * (not is_draft)
                )
        is_usable = context.accepts(DRAFT_REASON if _is_by_machine(element) else None)
        order = _source_first(tuple(texts), element.get("srclang", source))
        yield {code: texts[code] * is_usable for code in order}


def _is_by_machine(element: Element) -> bool:
    return bool(element.get("changeid", element.get("creationid")) == MACHINE)


@lru_cache(maxsize=1 << 10)
def _source_first(codes: tuple[str, ...], source: str) -> list[str]:
    """Sort the codes. `srclang="en"` may stand for `en-US`, or be the very code of a variety."""
    base = base_language(source)
    return sorted(codes, key=lambda c: (c.lower() != source.lower(), base_language(c) != base))


def _native_code(inline: Element) -> str | None:
    """Return the markup that an inline element represents, or None if it only wraps text."""
    return (inline.text or inline.get("type", "")) if local_name(inline) in INLINE_CODES else None
