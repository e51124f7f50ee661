"""Deciding which records to keep. A record is a pair, or one line of monolingual text."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html.entities import html5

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
# Scripts written without spaces, and about how many of their characters make a word.
_UNSPACED = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"), 2),
    (regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"), 5),
)


def unescape(text: str) -> str:
    """Only whole, known entities: `html.unescape` alone would also rewrite `?a=1&copy=2`."""

    def character(entity: re.Match[str]) -> str:
        return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])

    unescaped = _ENTITY.sub(character, text)
    return text if unescaped == text else normalize(unescaped)


def word_count(text: str) -> float:
    words = float(text.count(" ") + 1)
    if not text.isascii():
        words += sum(len(script.findall(text)) / per_word for script, per_word in _UNSPACED)
    return words


def length_ratio(words: Sequence[float]) -> float:
    # One is added so that `Bye!` may translate `Auf Wiedersehen, bis bald!`.
    return (max(words) + 1) / (min(words) + 1)


def letter_share(text: str) -> float:
    return 1 - len(_NOT_LETTERS.findall(text)) / (len(text) - text.count(" "))


def sentence_hash(text: str) -> int:
    """Equal for sentences that differ only in case and spacing."""
    return xxh3_64_intdigest(text.casefold().replace(" ", "").encode())


def sentence_hashes(*sets: Iterable[Record]) -> set[int]:
    return {sentence_hash(side) for pairs in sets for pair in pairs for side in pair}


def list_drops(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in dropped.items() if count) or "none"


class Cleaner:
    """Filters one stream of records, and counts what it drops."""

    def __init__(
        self, settings: Cleaning, reserved: set[int], languages: Sequence[str] = ()
    ) -> None:
        """With `languages`, one for each side, text in any other is dropped."""
        self._settings = settings
        self._language_tests = [language_test(language) for language in languages]
        self._reserved = reserved  # The hashes of validation and test sentences.
        self._seen: set[int] = set()
        self.read = 0
        self.unescaped = 0
        self.dropped = Counter(dict.fromkeys(REASONS, 0))

    def clean(self, records: Iterable[Record]) -> Iterator[Record]:
        for raw in records:
            self.read += 1
            record = tuple(map(unescape, raw)) if self._settings.unescape_entities else raw
            self.unescaped += record != raw
            if reason := self._fault(record) or self._repetition(record):
                self.dropped[reason] += 1
            else:
                yield record

    def counts(self) -> dict[str, object]:
        return {
            "read": self.read,
            "kept": self.read - self.dropped.total(),
            "dropped": dict(self.dropped),
            "unescaped": self.unescaped,
        }

    def _fault(self, record: Record) -> str | None:
        limits = self._settings
        if UNDECODABLE in record:
            return "undecodable"
        if not all(record):
            return "blank"
        words = [word_count(side) for side in record]
        if limits.max_words and max(words) > limits.max_words:
            return "max_words"
        if limits.max_ratio and length_ratio(words) > limits.max_ratio:
            return "max_ratio"
        if limits.min_letter_share and min(map(letter_share, record)) < limits.min_letter_share:
            return "min_letter_share"
        if limits.drop_copies and len(record) == 2 and record[0].casefold() == record[1].casefold():
            return "copy"
        if not all(test(side) for test, side in zip(self._language_tests, record, strict=False)):
            return "language"
        return None

    def _repetition(self, record: Record) -> str | None:
        if not self._reserved.isdisjoint(map(sentence_hash, record)):
            return "in_valid_or_test"
        if self._settings.deduplicate:
            digest = xxh3_64_intdigest("\t".join(record).encode())
            if digest in self._seen:
                return "duplicate"
            self._seen.add(digest)
        return None
