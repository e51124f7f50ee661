"""Read translation memories in TMX 1.1 to 1.4."""

from collections.abc import Iterator

from halfpint.data.input_file import InputFile
from halfpint.data.readers import Unit
from halfpint.data.readers.xml_stream import Element, iter_elements, local_name, segment_text

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
INLINE_CODES = ("bpt", "ept", "it", "ph", "ut")


def read_units(file: InputFile) -> Iterator[Unit]:
    """Yield each `<tu>` as {language code: text}, with the header's source language first."""
    source = ""
    for element in iter_elements(file, "header", "tu"):
        if local_name(element) == "header":
            source = element.get("srclang", "").lower()
            continue
        texts: dict[str, str] = {}
        for variant in element.iterchildren("{*}tuv"):
            language = variant.get(XML_LANG) or variant.get("lang")
            for segment in variant.iterchildren("{*}seg") if language else ():
                texts.setdefault(str(language), segment_text(segment, _native_code))
        yield {code: texts[code] for code in sorted(texts, key=lambda code: code.lower() != source)}


def _native_code(inline: Element) -> str | None:
    """Return the markup that an inline element represents, or None if it only wraps text."""
    return (inline.text or inline.get("type", "")) if local_name(inline) in INLINE_CODES else None
