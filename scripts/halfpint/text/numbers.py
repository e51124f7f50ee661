"""Decide whether a hypothesis has its source's numbers, though they be written differently."""

import re
from collections import Counter
from difflib import SequenceMatcher

NUMBER = r"[1-9]\d{0,2}(?: \d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,:]\d+)*"  # With its separators.
# The symbols of units, which most languages with Latin letters share.
UNIT = (
    r"(?:m/s|lbs?|ft|oz|[kcmnµ]?m|[kmµ]?g|[cdm]?l|ms|[kMGT]i?B|[kMG]?Hz|[kMG]?Wh?|mAh?|k?V|dB|km/h|mph|px|°[CF])"
    r"(?![\w/])"
)
MYRIADS = tuple("万萬亿億만억")  # Chinese, Japanese and Korean count in units of 10^4 and 10^8.
MAX_IN_WORDS = 12  # A translator may spell out a number up to this one.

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


def keeps_numbers(source: str, translation: str, *, allow_words: bool = False) -> bool:
    """Return whether the translation has each number of the source, in any language's format.

    With `allow_words`, a small number may be missing, as long as no other stands in its place.
    """
    in_myriads = any(unit in source or unit in translation for unit in MYRIADS)
    wanted, found = _values(source, in_myriads), _values(translation, in_myriads)
    missing, added = wanted - found, found - wanted
    for value in list(missing) if allow_words else ():
        hour, dot, minutes = value.partition(".")
        if len(hour) <= 2 and (later := f"{int(hour or 0) + 12}{dot}{minutes}") in added:
            del missing[value], added[later]  # 6 p.m. is 18 o'clock.
    is_small = all(len(v) <= 2 and v.isdigit() and int(v) <= MAX_IN_WORDS for v in missing)
    return not missing or (allow_words and is_small and not added)


def _values(text: str, in_myriads: bool) -> Counter[str]:
    """Count the text's numbers, in one format. A date counts as three, in any order."""
    values: Counter[str] = Counter()
    for number in _NUMBER.findall(text):
        groups = re.split("[.,:]", _value(number))
        if in_myriads:  # 1.5 million is 150万.
            groups = groups if groups[2:] else ["".join(groups).strip("0")]
        elif len(groups) == 2:
            groups = [f"{groups[0]}.{groups[1].rstrip('0')}".removesuffix(".")]
        values.update(group.lstrip("0") or "0" for group in groups)
    return values


def _value(number: str) -> str:
    """Return the number in ASCII digits, with no thousands separators."""
    number = re.sub(r"\d", lambda digit: str(int(digit[0])), number)
    if match := _WITH_THOUSANDS.fullmatch(number):
        return _ascii_digits(match[1]) + (f".{match[3]}" if match[3] else "")
    return number


def _ascii_digits(number: str) -> str:
    return "".join(str(int(digit)) for digit in re.findall(r"\d", number))
