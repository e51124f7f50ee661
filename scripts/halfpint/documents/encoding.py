"""Decode a document's bytes, and encode its translation in the same way."""

import re
from typing import NamedTuple

import webencodings

from halfpint.text.lines import MARK_ERRORS, UNDECODABLE
from halfpint.utils.errors import HalfpintError

_DECLARATIONS = {
    "html": re.compile(rb"""<meta[^>]+charset\s*=\s*["']?([\w.-]+)""", re.I),
    "xliff": re.compile(rb"""\A\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)"""),
    "po": re.compile(rb'"Content-Type:[^"]*charset=([\w.-]+)'),
}
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_HEAD_BYTES = 1 << 16


class Decoded(NamedTuple):
    text: str
    codec: str
    mark: str  # The byte-order mark, if the file has one.

    def encode(self, translation: str) -> bytes:
        """Only HTML and XML stay in a codec that may lack a character, and they can escape it."""
        return (self.mark + translation).encode(self.codec, "xmlcharrefreplace")


def decode(content: bytes, file_format: str, origin: object) -> Decoded:
    """Decode a file by its byte-order mark, or else by its declaration, or else as UTF-8."""
    pattern = _DECLARATIONS.get(file_format)
    match = pattern.search(content[:_HEAD_BYTES]) if pattern else None
    declared = webencodings.lookup(match[1].decode()) if match else None
    # A declaration that could be read as ASCII is not in UTF-16, whatever it claims.
    is_usable = declared and not declared.name.startswith("utf-16")
    text, encoding = webencodings.decode(content, declared if is_usable else "utf-8", MARK_ERRORS)
    if (offset := text.find(UNDECODABLE)) >= 0:
        line = text.count("\n", 0, offset) + 1
        raise HalfpintError(f"{origin}, line {line}: not valid {encoding.name}. Save it as UTF-8.")
    if file_format == "po":  # Its header is changed to say so. gettext refuses a byte-order mark.
        return Decoded(text, "utf-8", "")
    return Decoded(text, encoding.codec_info.name, "\ufeff" * content.startswith(_BYTE_ORDER_MARKS))
