"""Decide which records to drop. A record is a sentence pair, or one monolingual line."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from html.entities import html5
from operator import call

import regex
from xxhash import xxh3_64_intdigest

from halfpint.config.data import Cleaning
from halfpint.data.language_filter import make_language_check
from halfpint.text.lines import UNDECODABLE
from halfpint.text.normalize import normalize
from halfpint.text.sentences import Sentence
from halfpint.text.spans import find_markup

Record = tuple[str, ...]

DROP_REASONS = (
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
_SYLLABLES = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
LETTERS_PER_SYLLABLE = 3
_NOT_ASCII_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
# These scripts are written without spaces. Each has its rough number of characters per word.
_UNSPACED = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"), 2),
    (regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"), 5),
)
_FROM_THAI_ON = re.compile("[\u0e00-\U0010ffff]")  # One fast search covers all those scripts.


def unescape(text: str) -> str:
    """Replace complete, known HTML entities. `html.unescape` would also rewrite `?a=1&copy=2`."""
    unescaped = _ENTITY.sub(_decode_entity, text) if "&" in text else text
    return text if unescaped == text else normalize(unescaped)


def _decode_entity(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])


def word_count(text: str) -> float:
    """Return the number of words in normalized text, estimated for scripts without spaces."""
    words = float(text.count(" ") + 1)
    if not text.isascii() and _FROM_THAI_ON.search(text):
        words += sum(len(script.findall(text)) / per_word for script, per_word in _UNSPACED)
    return words


def length_ratio(lengths: Sequence[float]) -> float:
    """Return the longer side's length over the shorter side's, with add-one smoothing."""
    # Smoothing lets `Bye!` translate `Auf Wiedersehen, bis bald!`.
    return (max(lengths) + 1) / (min(lengths) + 1)


def _has_enough_letters(text: str, min_share: float) -> bool:
    characters = len(text) - text.count(" ")
    # Most Latin text passes on its ASCII letters alone, which are far quicker to count.
    if len(text.encode().translate(None, _NOT_ASCII_LETTERS)) > min_share * characters:
        return True
    if 1 - len(_NOT_LETTERS.findall(text)) / characters >= min_share:
        return True
    # A program's placeholders are no noise, and one Han character is worth several letters.
    text = Sentence(text, [span for span in find_markup(text) if span.kind != "link"]).prose
    others = len(_NOT_LETTERS.findall(text))
    letters = len(text) - text.count(" ") - others
    letters += (LETTERS_PER_SYLLABLE - 1) * len(_SYLLABLES.findall(text))
    return letters > 0 and letters >= min_share * (letters + others)


def is_copy(source: str, target: str) -> bool:
    same_start = source[:4].casefold()[:4] == target[:4].casefold()[:4]  # A fast first check.
    return same_start and source.casefold() == target.casefold()


def sentence_hash(text: str) -> int:
    """Return a hash that ignores case and spacing."""
    return xxh3_64_intdigest(text.casefold().replace(" ", "").encode())


def sentence_hashes(*sets: Iterable[Record]) -> set[int]:
    return {sentence_hash(side) for pairs in sets for pair in pairs for side in pair}


def format_drops(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in dropped.items() if count) or "none"


class Filters:
    """`Filters` applies the rules of `data.clean`. `languages` names each side's, or is empty."""

    def __init__(self, settings: Cleaning, languages: Sequence[str] = ()) -> None:
        self._settings = settings
        self._language_checks = [make_language_check(language) for language in languages]

    def drop_reason(self, record: Record) -> str | None:
        """Return the first of DROP_REASONS that applies to the record, or None to keep it."""
        limits = self._settings
        if UNDECODABLE in record:
            return "undecodable"
        if not all(record):
            return "blank"
        lengths = list(map(word_count, record))
        if limits.max_words and max(lengths) > limits.max_words:
            return "max_words"
        if limits.max_ratio and length_ratio(lengths) > limits.max_ratio:
            return "max_ratio"
        for side in record if limits.min_letter_share else ():
            if not _has_enough_letters(side, limits.min_letter_share or 0):
                return "min_letter_share"
        if limits.drop_copies and len(record) == 2 and is_copy(*record):
            return "copy"
        if self._language_checks and not all(map(call, self._language_checks, record)):
            return "language"
        return None
