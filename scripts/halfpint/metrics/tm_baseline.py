"""Compute the translation-memory baseline: each test sentence's best fuzzy match in training."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from halfpint.data.filters import Record
from halfpint.formats import layout
from halfpint.text.spans import UNSPACED
from halfpint.utils.files import read_lines, read_tsv, write_tsv
from halfpint.utils.iterables import batched

MAX_MATRIX_CELLS = 20_000_000  # Bounds the memory of one chunk's similarity matrix.
MAX_CHUNK_PAIRS = 20_000

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


class Match(NamedTuple):
    """A match is the training pair whose source is most similar to a test sentence."""

    similarity: float  # 1 minus the normalized word edit distance, as in a CAT tool.
    source: str
    target: str


def write_matches(
    tests: Sequence[str], folder: Path, threads: int, pairs: Path = layout.TRAIN_PAIRS
) -> None:
    """Write the best match of every line of every test set. A direction reads the corpus once."""
    for reverse, group in groupby(tests, key=lambda test: bool(layout.reversed_target(test))):
        sources = {test: list(read_lines(folder / layout.test_source(test))) for test in group}
        corpus = read_tsv(folder / pairs, reverse=reverse)
        matches = iter(find_matches([*chain(*sources.values())], corpus, threads))
        for test, lines in sources.items():
            rows = (
                (f"{match.similarity:.4f}", *match[1:]) for match in islice(matches, len(lines))
            )
            write_tsv(folder / layout.tm_matches(test), rows)


def read_matches(folder: Path, test: str) -> list[Match]:
    rows = read_tsv(folder / layout.tm_matches(test))
    return [Match(float(similarity), source, target) for similarity, source, target in rows]


def find_matches(lines: Sequence[str], pairs: Iterable[Record], threads: int = 1) -> list[Match]:
    """Return each line's best match of all pairs, ignoring case and punctuation."""
    # Words are compared as ids. Words that are in none of the lines can all share the id 0.
    word_ids = dict(zip(dict.fromkeys(chain(*map(_words, lines))), count(1)))

    def encode(text: str) -> list[int]:
        return [word_ids.get(word, 0) for word in _words(text)]

    queries, best = list(map(encode, lines)), [Match(0, "", "")] * len(lines)
    for chunk in batched(pairs, min(MAX_CHUNK_PAIRS, MAX_MATRIX_CELLS // len(lines) + 1)):
        sources = [encode(source) for source, _ in chunk]
        matrix = cdist(queries, sources, scorer=Levenshtein.normalized_similarity, workers=threads)
        for row, column in enumerate(np.argmax(matrix, axis=1)):
            if queries[row] and matrix[row, column] > best[row].similarity:  # The first tie wins.
                best[row] = Match(float(matrix[row, column]), *chunk[column])
    return best


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
