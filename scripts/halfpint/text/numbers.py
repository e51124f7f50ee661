"""When a number in a translation is the source's, though it is written in another way."""

import re
from difflib import SequenceMatcher

# Digits, with the separators that belong to one number.
DIGITS = r"[1-9]\d{0,2}(?: \d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,:]\d+)*"
MYRIADS = tuple("万萬亿億만억")

_DIGITS = re.compile(DIGITS)
_PLAIN = re.compile(r"\d[\d.,:/ -]*")
_GROUPED = re.compile(r"([1-9]\d{0,2}([., ])\d{3}(?:\2\d{3})*)(?:[.,](\d+))?")


def numbers_in(text: str) -> list[re.Match[str]]:
    return list(_DIGITS.finditer(text))


def is_rewritten(number: str, written: str, following: str) -> bool:
    """In other digits or groups, as `1,000` is `1.000`; as `3 to 4` for `3-4`; or in myriads."""
    if not _PLAIN.fullmatch(number):
        return False
    if following.lstrip().startswith(MYRIADS):
        return _digits(number).rstrip("0") == _digits(written).rstrip("0")
    return list(map(_value, _DIGITS.findall(number))) == list(map(_value, _DIGITS.findall(written)))


def is_garbled(number: str, written: str, following: str) -> bool:
    """Whether it is a poor copy. An unlike number may be a conversion, which has its own unit."""
    alike = SequenceMatcher(None, _digits(number), _digits(written)).ratio() >= 0.5
    return alike and not following.lstrip().startswith(MYRIADS)


def _value(number: str) -> str:
    number = re.sub(r"\d", lambda digit: str(int(digit[0])), number)
    if grouped := _GROUPED.fullmatch(number):
        return _digits(grouped[1]) + (f".{grouped[3]}" if grouped[3] else "")
    return number


def _digits(number: str) -> str:
    return "".join(str(int(digit)) for digit in re.findall(r"\d", number))
