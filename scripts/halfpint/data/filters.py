"""Deciding which records to keep. A record is a pair, or one line of monolingual text."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from html.entities import html5
from operator import call

import regex
from xxhash import xxh3_64_intdigest

from halfpint.config.data import Cleaning
from halfpint.data.language_filter import language_test
from halfpint.text.lines import UNDECODABLE
from halfpint.text.normalize import normalize

Record = tuple[str, ...]

REASONS = (
    "undecodable",
    "blank",
    "max_words",
    "max_ratio",
    "min_letter_share",
    "copy",
    "language",
    "in_valid_or_test",
    "duplicate",
)

_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{1,32};)")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M} ]")
_NOT_ASCII_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
# Scripts written without spaces, and about how many of their characters make a word.
_UNSPACED = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"), 2),
    (regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"), 5),
)
_FROM_THAI_ON = re.compile("[\u0e00-\U0010ffff]")  # All of those, in one quick search.


def unescape(text: str) -> str:
    """Only whole, known entities: `html.unescape` alone would also rewrite `?a=1&copy=2`."""

    unescaped = _ENTITY.sub(_character, text) if "&" in text else text
    return text if unescaped == text else normalize(unescaped)


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])


def word_count(text: str) -> float:
    words = float(text.count(" ") + 1)
    if not text.isascii() and _FROM_THAI_ON.search(text):
        words += sum(len(script.findall(text)) / per_word for script, per_word in _UNSPACED)
    return words


def length_ratio(words: Sequence[float]) -> float:
    # One is added so that `Bye!` may translate `Auf Wiedersehen, bis bald!`.
    return (max(words) + 1) / (min(words) + 1)


def has_letter_share(text: str, share: float) -> bool:
    characters = len(text) - text.count(" ")
    # Most Latin text passes on its ASCII letters alone, which are far quicker to count.
    if len(text.encode().translate(None, _NOT_ASCII_LETTERS)) > share * characters:
        return True
    return 1 - len(_NOT_LETTERS.findall(text)) / characters >= share


def _is_copy(source: str, target: str) -> bool:
    # Their first letters settle most pairs.
    alike = source[:4].casefold()[:4] == target[:4].casefold()[:4]
    return alike and source.casefold() == target.casefold()


def sentence_hash(text: str) -> int:
    """Equal for sentences that differ only in case and spacing."""
    return xxh3_64_intdigest(text.casefold().replace(" ", "").encode())


def sentence_hashes(*sets: Iterable[Record]) -> set[int]:
    return {sentence_hash(side) for pairs in sets for pair in pairs for side in pair}


def format_drops(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in dropped.items() if count) or "none"


class Filters:
    def __init__(self, settings: Cleaning, languages: Sequence[str] = ()) -> None:
        """With `languages`, one for each side, text in any other is dropped."""
        self._settings = settings
        self._language_tests = [language_test(language) for language in languages]

    def fault(self, record: Record) -> str | None:
        limits = self._settings
        if UNDECODABLE in record:
            return "undecodable"
        if not all(record):
            return "blank"
        words = list(map(word_count, record))
        if limits.max_words and max(words) > limits.max_words:
            return "max_words"
        if limits.max_ratio and length_ratio(words) > limits.max_ratio:
            return "max_ratio"
        for side in record if limits.min_letter_share else ():
            if not has_letter_share(side, limits.min_letter_share or 0):
                return "min_letter_share"
        if limits.drop_copies and len(record) == 2 and _is_copy(*record):
            return "copy"
        if self._language_tests and not all(map(call, self._language_tests, record)):
            return "language"
        return None
