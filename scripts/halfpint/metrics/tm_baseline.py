"""A translation memory's answer to each test sentence: the training pair that is closest to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from halfpint.data.filters import Record
from halfpint.formats import layout
from halfpint.text.spans import UNSPACED
from halfpint.utils.files import read_lines, read_tsv, write_tsv

CELLS = 20_000_000  # Of the table of similarities, at one time.
MAX_CHUNK_PAIRS = 20_000

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


class Match(NamedTuple):
    closeness: float  # 1 less the share of words to edit, as in a CAT tool's fuzzy match.
    source: str
    target: str


def look_up_tests(tests: Sequence[str], folder: Path, threads: int) -> None:
    sources = [list(read_lines(folder / layout.test_source(test))) for test in tests]
    found = iter(closest([*chain(*sources)], read_tsv(folder / layout.TRAIN_PAIRS), threads))
    for test, own in zip(tests, sources, strict=True):
        rows = ((f"{match.closeness:.4f}", *match[1:]) for match in islice(found, len(own)))
        write_tsv(folder / layout.tm_matches(test), rows)


def read_matches(folder: Path, test: str) -> list[Match]:
    rows = read_tsv(folder / layout.tm_matches(test))
    return [Match(float(closeness), source, target) for closeness, source, target in rows]


def closest(lines: Sequence[str], pairs: Iterable[Record], threads: int = 1) -> list[Match]:
    """Every pair is compared, ignoring case and punctuation. The first of equals wins."""
    # Each word becomes a number. Those that no line has can all be one.
    numbers = dict(zip(dict.fromkeys(chain(*map(_words, lines))), count(1)))

    def numbered(text: str) -> list[int]:
        return [numbers.get(word, 0) for word in _words(text)]

    asked, best = list(map(numbered, lines)), [Match(0, "", "")] * len(lines)
    for chunk in _chunks(iter(pairs), min(MAX_CHUNK_PAIRS, CELLS // len(lines) + 1)):
        offered = [numbered(source) for source, _ in chunk]
        table = cdist(asked, offered, scorer=Levenshtein.normalized_similarity, workers=threads)
        for line, column in enumerate(np.argmax(table, axis=1)):
            if asked[line] and table[line, column] > best[line].closeness:
                best[line] = Match(float(table[line, column]), *chunk[column])
    return best


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _chunks(pairs: Iterator[Record], size: int) -> Iterator[list[Record]]:
    return iter(lambda: list(islice(pairs, size)), [])
