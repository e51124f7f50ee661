"""Normalize text in the same way for training and for translation."""

import re
import unicodedata

# This matches control characters, byte-order marks left by `cat`, and surrogates (invalid UTF-8).
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]")
# NFC takes quadratic time in a run of combining marks, so a run this long is normalized in parts.
MAX_MARKS = 256
_LAYOUT = re.compile(r"([ \t\n]{2,}+|[\t\n])")
_LONG_RUN = re.compile(rf"([^\w\s]{{{MAX_MARKS}}})")


def normalize(text: str) -> str:
    """Return the text in NFC, on one line, with single spaces. Unlike NFKC, NFC keeps `m²`."""
    if not text.isprintable() or "  " in f" {text} ":  # Few lines need it, and it is slow.
        text = " ".join(_UNPRINTABLE.sub(" ", text).split())
    if len(text) > 4 * MAX_MARKS and not text.isascii():
        return "".join(unicodedata.normalize("NFC", part) for part in _LONG_RUN.split(text))
    return unicodedata.normalize("NFC", text)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def normalize_within_layout(text: str) -> str:
    """Normalize the text, and keep the line breaks, tabs and runs of spaces inside it."""
    parts = _LAYOUT.split(text.strip())
    return "".join(part if index % 2 else normalize(part) for index, part in enumerate(parts))
