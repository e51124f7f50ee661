"""How much text a config names, as far as that can be told without reading it."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from halfpint.config.corpora import GeneratedCorpus, TextFile
from halfpint.config.data import MAX_SHARDS, Data
from halfpint.data.download import cache_folder
from halfpint.data.stored import COMPRESSED
from halfpint.data.weights import read_weight_runs
from halfpint.formats import layout
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_json

PACKED = (*COMPRESSED, ".zip", ".xlsx", ".ods", ".parquet")
COMPRESSION = 3
GENERATED_PAIR_BYTES = 100
USUAL_LINE_BYTES = 100
TOKEN_BYTES = 4
UNFETCHED_BYTES = 1_000_000_000
MAX_STORED_BYTES = 200_000_000_000
SHARDED_FROM_BYTES = 64_000_000


class Volume(NamedTuple):
    """After cleaning."""

    pairs: int
    weighted_pairs: float
    source_lines: int  # Monolingual.
    target_lines: int
    tokens: float  # In a target sentence.
    valid_lines: int = 1_000
    test_lines: int = 1_000  # In the largest set.
    vocab_size: int | None = None  # If the corpus cannot fill the size that is asked for.


def guess_volume(data: Data, run_folder: Path) -> Volume:
    """From cleaning's counts, or before those exist from the files' sizes."""
    if not (report := run_folder / layout.CLEANING).exists():
        source, target = (sum(map(_unpacked_bytes, files)) for _, files in data.mono)
        pairs = max(1, (text_bytes(data) - source - target) // (2 * USUAL_LINE_BYTES))
        lines = source // USUAL_LINE_BYTES, target // USUAL_LINE_BYTES
        return Volume(pairs, pairs, *lines, tokens=USUAL_LINE_BYTES / TOKEN_BYTES)
    cleaning = read_json(report)
    source, target = (cleaning["mono"][side]["kept"] for side in ("source", "target"))
    return Volume(
        pairs=cleaning["kept"],
        weighted_pairs=sum(size * weight for size, weight in read_weight_runs(report)),
        source_lines=source,
        target_lines=target,
        tokens=text_bytes(data) / (2 * cleaning["read"] + source + target) / TOKEN_BYTES,
        test_lines=max(cleaning["test"].values()),
    )


def text_bytes(data: Data, *, downloads: bool = True) -> int:
    """Of all the files, unpacked."""
    generated = sum(own.pairs for own in data.train if isinstance(own, GeneratedCorpus))
    files = [file for _, file in data.files() if file.path or downloads]
    return generated * GENERATED_PAIR_BYTES + sum(map(_unpacked_bytes, files))


def count_shards(data: Data, checksums: dict[str, str], run_folder: Path, *, remember: bool) -> int:
    """Another number would clean the corpus again, so the same files keep theirs."""
    if data.shards:
        return data.shards
    record, key = run_folder / ".snakemake/shards.json", " ".join(sorted(checksums.values()))
    known: dict[str, int] = read_json(record) if record.exists() else {}
    if key not in known:
        # A run with no record is of a release that had no shards.
        unsharded = not known and (run_folder / layout.CLEANING).exists()
        share = text_bytes(data, downloads=False) / SHARDED_FROM_BYTES
        # Each job waits in a queue, so shards grow along with their number.
        by_size = min(2 * math.ceil(math.sqrt(share)), MAX_SHARDS)
        known[key] = 1 if unsharded or share < 1 else by_size
        if remember:
            with suppress(PermissionError):
                write_json(record, known)
    return known[key]


def require_within_limit(key: str, path: Path) -> None:
    if (size := path.stat().st_size) > MAX_STORED_BYTES:
        raise HalfpintError(
            f"{key}: {path} has {size / 1e9:,.0f} GB, and the limit is "
            f"{MAX_STORED_BYTES / 1e9:,.0f} GB. Give a part of it."
        )


def _unpacked_bytes(file: TextFile) -> int:
    path = file.path or cache_folder() / file.name
    if not path.is_file():
        return UNFETCHED_BYTES
    return path.stat().st_size * (COMPRESSION if path.suffix in PACKED else 1)
