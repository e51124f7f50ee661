"""Deduplicate a corpus across shards, and hold out evaluation sets. Only hashes are in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, compress, cycle, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfpint.data.corpora import Stream
from halfpint.data.filters import DROP_REASONS, Record, sentence_hash, sentence_hashes
from halfpint.data.sharding import (
    CHUNK_RECORDS,
    EXAMPLE_CHARACTERS,
    KEPT,
    RECORD_INFO,
    record_info_path,
)
from halfpint.utils.iterables import batched

MAX_HELD_OUT = 1_000  # Pairs in each set.
HELD_OUT_SHARE = 0.04
EXAMPLES_PER_REASON = 3

Mask = NDArray[np.bool_]  # It has one entry for each record, and selects those that are True.


class RecordIndex:
    """A `RecordIndex` holds the status and hashes of one stream's records, in corpus order."""

    def __init__(self, shards: list[Path], stream: Stream) -> None:
        self._text_paths = [shard / stream for shard in shards]
        paths = [record_info_path(shard, stream) for shard in shards]
        size = sum(path.stat().st_size for path in paths) // RECORD_INFO.itemsize
        self._records = np.empty(size, RECORD_INFO)
        for shard, path in enumerate(paths):  # Undo the round-robin split.
            entries = np.fromfile(path, RECORD_INFO)
            for turn, start in enumerate(range(0, len(entries), CHUNK_RECORDS)):
                chunk = entries[start : start + CHUNK_RECORDS]
                offset = (turn * len(paths) + shard) * CHUNK_RECORDS
                self._records[offset : offset + len(chunk)] = chunk
        self._status = self._records["status"]
        self._held_out_count: int | None = None
        self._is_held_out = np.zeros(size, dtype=np.bool_)

    @property
    def kept(self) -> Mask:
        return np.asarray(self._status == KEPT)

    def lines(self, mask: Mask) -> Iterator[bytes]:
        """Yield the lines of the records that `mask` selects, from disk, in corpus order."""
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")) for path in self._text_paths]
            shards = [batched(file, CHUNK_RECORDS) for file in files]
            chunks = takewhile(bool, (next(shard, []) for shard in cycle(shards)))
            yield from compress(chain.from_iterable(chunks), mask.tobytes())

    def drop_overlap(self, evaluation_hashes: set[int]) -> None:
        """Drop the records that share a sentence with a validation or test set."""
        sources, targets = (_isin(side, evaluation_hashes) for side in self._records["sides"].T)
        self._status[self.kept & (sources | targets)] = DROP_REASONS.index("in_valid_or_test")

    def drop_duplicates(self) -> None:
        kept = np.flatnonzero(self.kept)
        hashes = self._records["hash"][kept]
        order = hashes.argsort(kind="stable")  # The first occurrence stays.
        hashes.sort()
        self._status[kept[order[1:][hashes[1:] == hashes[:-1]]]] = DROP_REASONS.index("duplicate")

    def hold_out(self, set_count: int) -> list[list[Record]]:
        """Remove evaluation sets from the kept pairs, and return them.

        They take the sources with the lowest hashes, so no corpus order or seed changes them.
        """
        sources = self._records["sides"][:, 0]
        hashes = np.sort(sources[self.kept])
        size = min(max(1, int(len(hashes) * HELD_OUT_SHARE)), MAX_HELD_OUT)
        distinct = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        self._is_held_out = self.kept & _isin(sources, distinct[: size * set_count].tolist())
        pair_by_hash: dict[int, Record] = {}
        for line in self.lines(self._is_held_out):
            pair = tuple(line.decode()[:-1].split("\t"))
            source_hash = sentence_hash(pair[0])
            pair_by_hash[source_hash] = min(pair, pair_by_hash.get(source_hash, pair))
        pairs = [pair for _, pair in sorted(pair_by_hash.items())]
        self.drop_overlap(sentence_hashes(pairs))
        self._held_out_count = len(pairs)
        return [pairs[start::set_count] for start in range(set_count)]

    def dropped_examples(self) -> dict[str, list[list[str]]]:
        """Return the first few records that were dropped for each reason but `undecodable`."""
        mask = np.zeros(len(self._records), dtype=np.bool_)
        for status in range(DROP_REASONS.index("blank"), len(DROP_REASONS)):
            dropped = (self._status == status) & ~self._is_held_out
            mask[np.flatnonzero(dropped)[:EXAMPLES_PER_REASON]] = True
        examples: dict[str, list[list[str]]] = {}
        for status, line in zip(self._status[mask], self.lines(mask), strict=False):
            sides = [side[:EXAMPLE_CHARACTERS] for side in line.decode()[:-1].split("\t")]
            examples.setdefault(DROP_REASONS[status], []).append(sides)
        return examples

    def counts(self) -> dict[str, Any]:
        """Return how many records were read, kept, dropped for each reason, and unescaped."""
        by_status = np.bincount(self._status, minlength=len(DROP_REASONS)).tolist()
        dropped = dict(zip(DROP_REASONS, by_status, strict=False))
        if self._held_out_count is not None:
            dropped["in_valid_or_test"] -= self._held_out_count
            dropped["held_out"] = self._held_out_count
        kept, unescaped = int(self.kept.sum()), int(self._records["unescaped"].sum())
        return {"read": len(self._status), "kept": kept, "dropped": dropped, "unescaped": unescaped}


def _isin(hashes: NDArray[np.uint64], values: Iterable[int]) -> Mask:
    """Return `np.isin(hashes, values)` without sorting `hashes`, which multiplies their memory."""
    ordered = np.array(sorted(values), dtype=np.uint64)
    if not len(ordered):
        return np.zeros(len(hashes), dtype=np.bool_)
    return np.asarray(ordered.take(ordered.searchsorted(hashes), mode="clip") == hashes)
