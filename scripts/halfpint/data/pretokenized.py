"""Warn of text that was tokenized or cut into subwords for another tool."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from halfpint.data.filters import Record

SAMPLE_RECORDS = 500
MIN_MARKED_SHARE = 0.02  # Of the lines. Raw text has next to none of these marks.
_MARKS = {
    "has BPE's `@@`": re.compile(r"\S@@( |$)"),
    "has Moses's `@-@`": re.compile(r" @[-,.]@ "),
    "has SentencePiece's `▁`": re.compile("▁"),
}
_PUNCTUATION = re.compile(r"(.)(?:, |\.$)")


def warn_if_tokenized(
    name: str, records: Iterator[Record], warnings: list[str]
) -> Iterator[Record]:
    """Look at the first records, and return them all, unchanged."""
    sample = list(islice(records, SAMPLE_RECORDS))
    if sign := next(filter(None, map(sign_of_tokenizing, zip(*sample, strict=True))), None):
        warnings.append(
            f"{name} looks tokenized: it {sign}. A model would learn to write that, and be weak "
            "on ordinary text. Give the raw text, or detokenize it."
        )
    return chain(sample, records)


def sign_of_tokenizing(lines: Sequence[str]) -> str | None:
    for sign, pattern in _MARKS.items():
        if sum(map(bool, map(pattern.search, lines))) > MIN_MARKED_SHARE * len(lines):
            return sign
    before = [character for line in lines for character in _PUNCTUATION.findall(line)]
    return (
        "has spaces before commas and full stops" if before.count(" ") > len(before) / 2 else None
    )
