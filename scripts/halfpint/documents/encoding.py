"""Decode a document's bytes, and encode its translation in the same way."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

import webencodings

from halfpint.documents.parts import line_at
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
    codec: codecs.CodecInfo
    mark: str  # The byte-order mark, if the file has one.

    def encode(self, translation: str) -> bytes:
        """Only HTML and XML stay in a codec that may lack a character, and they can escape it."""
        return self.codec.encode(self.mark + translation, "xmlcharrefreplace")[0]


def decode(content: bytes, file_format: str, origin: object) -> Decoded:
    """Decode a file by its byte-order mark, or else by its declaration, or else as UTF-8."""
    pattern = _DECLARATIONS.get(file_format)
    match = pattern.search(content[:_HEAD_BYTES]) if pattern else None
    label = match[1].decode() if match else "utf-8"
    text, encoding = webencodings.decode(content, _find_encoding(label, file_format), MARK_ERRORS)
    if (offset := text.find(UNDECODABLE)) >= 0:
        line = line_at(text, offset)
        raise HalfpintError(f"{origin}, line {line}: not valid {encoding.name}. Save it as UTF-8.")
    if file_format == "po":  # Its header is changed to say so. gettext refuses a byte-order mark.
        return Decoded(text, codecs.lookup("utf-8"), "")
    return Decoded(text, encoding.codec_info, "\ufeff" * content.startswith(_BYTE_ORDER_MARKS))


def _find_encoding(label: str, file_format: str) -> webencodings.Encoding:
    encoding = webencodings.lookup(label)
    # A declaration that could be read as ASCII is not in UTF-16, whatever it claims.
    if (
        not encoding
        or encoding.name.startswith("utf-16")
        or (file_format, label.lower()) == ("po", "ascii")
    ):
        return webencodings.UTF8
    if file_format != "html":  # Only the web takes ASCII and Latin-1 for windows-1252.
        with suppress(LookupError):
            return webencodings.Encoding(label, codecs.lookup(label))
    return encoding
