"""Split text into the words that are aligned, and that tags may go around."""

import re
import sys
import unicodedata

from halfpint.text.spans import UNSPACED

_PART = rf"[^\W{UNSPACED}]++"
_WORD = re.compile(rf"{_PART}(?:(?:['’\xad]|(?<=\d)[.,:](?=\d)){_PART})*+|\S")
_SPACED_LETTER = re.compile(_PART)


def find_words(text: str, start: int = 0, end: int = sys.maxsize) -> list[tuple[int, int]]:
    """Return the range of each word, punctuation mark, and letter of a script with no spaces."""
    ranges = [word.span() for word in _WORD.finditer(text, start, end)]
    if text.isascii() or max(text[start:end], default="") < "\u0300":
        return ranges
    # `re` takes no combining mark for a letter, so it cuts words at Devanagari's vowel signs.
    words: list[tuple[int, int]] = []
    for first, last in ranges:
        touches = bool(words) and words[-1][1] == first
        goes_on = touches and _is_mark(text[first - 1]) and _SPACED_LETTER.match(text, first)
        words.append(
            (words.pop()[0] if goes_on or (touches and _is_mark(text[first])) else first, last)
        )
    return words


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"
