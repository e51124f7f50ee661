"""Estimate the size of a corpus without reading it."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from halfpint.config.corpora import GeneratedCorpus, TextFile
from halfpint.config.data import MAX_SHARDS, Data
from halfpint.data.download import cache_folder
from halfpint.data.weights import read_weight_runs, training_size, weighted_size
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.text.lines import COMPRESSED_SUFFIXES
from halfpint.utils.files import read_json, size_of

PACKED_SUFFIXES = (*COMPRESSED_SUFFIXES, ".zip", ".tgz", ".xlsx", ".ods", ".parquet")
COMPRESSION_RATIO = 3
GENERATED_PAIR_BYTES = 100
LINE_BYTES = 100
TOKEN_BYTES = 4
DOWNLOAD_BYTES = 1_000_000_000  # Assumed of a file that has not been downloaded yet.
MIN_SHARDED_BYTES = 64_000_000


class CorpusStats(NamedTuple):
    """The corpus has these sizes after cleaning. Resources and estimates scale with them.

    Without a parallel corpus, the source lines count as the pairs that a teacher makes of them.
    """

    pairs: int
    weighted_pairs: float
    source_lines: int  # Monolingual.
    target_lines: int
    sentence_tokens: float = LINE_BYTES / TOKEN_BYTES  # The mean length of a target sentence.
    valid_lines: int = 1_000
    test_lines: int = 1_000  # In the largest test set.
    vocab_size: int | None = None  # Known once a vocabulary has been learned from a sample.

    @classmethod
    def guess(cls, data: Data, run_folder: Path) -> Self:
        """Return the counts from cleaning, or before cleaning a guess from the files' sizes."""
        with suppress(OSError, ValueError, KeyError, TypeError):  # It may be missing or damaged.
            return cls._after_cleaning(data, run_folder / layout.CLEANING)
        source, target = (
            sum(_uncompressed_bytes(file) for key, file in data.files() if key.startswith(prefix))
            for prefix in ("data.mono.source", "data.mono.target")
        )
        pairs = max(1, (text_bytes(data) - source - target) // (2 * LINE_BYTES))
        if not data.train:
            pairs, source = max(1, source // LINE_BYTES), 0
        return cls(pairs, pairs, source // LINE_BYTES, target // LINE_BYTES)

    @classmethod
    def _after_cleaning(cls, data: Data, report: Path) -> Self:
        counts = read_json(report)
        stats = cls.of_counts(counts)
        lines = 2 * counts["read"] + sum(side["kept"] for side in counts["mono"].values())
        return stats._replace(
            weighted_pairs=weighted_size(read_weight_runs(report)) or stats.pairs,
            sentence_tokens=text_bytes(data) / lines / TOKEN_BYTES,
            test_lines=max(counts["test"].values()),
        )

    @classmethod
    def of_counts(cls, counts: dict[str, Any]) -> Self:
        """Return the line counts of cleaning.json, with defaults for the rest."""
        source, target = (counts["mono"][side]["kept"] for side in ("source", "target"))
        pairs = training_size(counts)
        return cls(pairs, pairs, source if counts["kept"] else 0, target)

    @property
    def lines_by_language(self) -> tuple[int, int]:
        return self.pairs + self.source_lines, self.pairs + self.target_lines

    def lines_to_translate(self, role: Role, both_directions: bool = False) -> int:
        if role == "teacher":
            return self.pairs + self.source_lines
        return self.pairs * both_directions + self.target_lines


def text_bytes(data: Data, *, downloads: bool = True) -> int:
    """Return the approximate uncompressed size of all the data files."""
    generated = sum(corpus.pairs for corpus in data.train if isinstance(corpus, GeneratedCorpus))
    files = [file for _, file in data.files() if file.path or downloads]
    return generated * GENERATED_PAIR_BYTES + sum(map(_uncompressed_bytes, files))


def count_shards(data: Data) -> int:
    """Return how many shards to split the corpus into."""
    if data.shards:
        return data.shards
    relative_size = text_bytes(data, downloads=False) / MIN_SHARDED_BYTES
    # Each job waits in a queue, so a larger corpus gets larger shards as well as more.
    return 1 if relative_size < 1 else min(2 * math.ceil(math.sqrt(relative_size)), MAX_SHARDS)


def _uncompressed_bytes(file: TextFile) -> int:
    path = file.path or cache_folder() / file.name
    if not path.exists():
        return DOWNLOAD_BYTES
    return size_of(path) * (COMPRESSION_RATIO if path.suffix in PACKED_SUFFIXES else 1)
