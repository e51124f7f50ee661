"""The one form in which a model ever sees text."""

import re
import unicodedata

# Control characters, byte-order marks left by `cat`, and surrogates, which UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]")


def normalize(text: str) -> str:
    """NFC, on one line, with single spaces. Unlike NFKC, it leaves `m²` alone."""
    if not text.isprintable() or "  " in f" {text} ":  # Few lines need it, and it is slow.
        text = " ".join(_UNPRINTABLE.sub(" ", text).split())
    return unicodedata.normalize("NFC", text)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))
