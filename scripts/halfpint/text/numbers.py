"""Decide whether a number in a hypothesis is a source number that is written differently."""

import re
from difflib import SequenceMatcher

NUMBER = r"[1-9]\d{0,2}(?: \d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,:]\d+)*"  # With its separators.
MYRIADS = tuple("万萬亿億만억")  # Chinese, Japanese and Korean count in units of 10^4 and 10^8.

_NUMBER = re.compile(NUMBER)
_ONLY_NUMBERS = re.compile(r"\d[\d.,:/ -]*")
_WITH_THOUSANDS = re.compile(r"([1-9]\d{0,2}([., ])\d{3}(?:\2\d{3})*)(?:[.,](\d+))?")


def find_numbers(text: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(text))


def is_reformatted(number: str, copy: str, after_copy: str) -> bool:
    """Return whether `copy` has the same value, as in `1.000` for `1,000` or `3 to 4` for `3-4`."""
    if not _ONLY_NUMBERS.fullmatch(number):
        return False
    if after_copy.lstrip().startswith(MYRIADS):
        return _ascii_digits(number).rstrip("0") == _ascii_digits(copy).rstrip("0")
    return list(map(_value, _NUMBER.findall(number))) == list(map(_value, _NUMBER.findall(copy)))


def is_garbled(number: str, copy: str, after_copy: str) -> bool:
    """Return whether `copy` has similar digits. Very different ones may be a unit conversion."""
    is_similar = SequenceMatcher(None, _ascii_digits(number), _ascii_digits(copy)).ratio() >= 0.5
    return is_similar and not after_copy.lstrip().startswith(MYRIADS)


def _value(number: str) -> str:
    """Return the number in ASCII digits, with no thousands separators."""
    number = re.sub(r"\d", lambda digit: str(int(digit[0])), number)
    if match := _WITH_THOUSANDS.fullmatch(number):
        return _ascii_digits(match[1]) + (f".{match[3]}" if match[3] else "")
    return number


def _ascii_digits(number: str) -> str:
    return "".join(str(int(digit)) for digit in re.findall(r"\d", number))
