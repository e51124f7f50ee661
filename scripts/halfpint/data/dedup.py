"""The part of cleaning that needs the whole corpus. It works on hashes, with the text on disk."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, compress, cycle, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from halfpint.data.filtering import EXAMPLE_CHARACTERS, KEPT, MARK, marks_file
from halfpint.data.filters import REASONS, Record, sentence_hash, sentence_hashes
from halfpint.data.sharding import HAND, Stream

MAX_HELD_OUT = 1_000  # In each set.
HELD_OUT_SHARE = 0.04
EXAMPLES = 3

Mask = NDArray[np.bool_]


class Sieve:
    """One stream's records, from all shards, in their first order."""

    def __init__(self, shards: list[Path], stream: Stream) -> None:
        self._texts = [shard / stream for shard in shards]
        files = [marks_file(shard, stream) for shard in shards]
        self._marks = np.empty(sum(file.stat().st_size for file in files) // MARK.itemsize, MARK)
        for number, file in enumerate(files):
            own = np.fromfile(file, MARK)
            for turn, start in enumerate(range(0, len(own), HAND)):
                hand, place = own[start : start + HAND], (turn * len(files) + number) * HAND
                self._marks[place : place + len(hand)] = hand
        self._held_out: int | None = None
        self._is_held_out = np.zeros(len(self._marks), dtype=np.bool_)

    @property
    def kept(self) -> Mask:
        return np.asarray(self._marks["verdict"] == KEPT)

    def lines(self, wanted: Mask) -> Iterator[bytes]:
        with ExitStack() as stack:
            files = cycle([stack.enter_context(path.open("rb")) for path in self._texts])
            hands = iter(lambda: list(islice(next(files), HAND)), [])
            yield from compress(chain.from_iterable(hands), wanted.tobytes())

    def drop_reserved(self, reserved: set[int]) -> None:
        sources, targets = (_among(side, reserved) for side in self._marks["sides"].T)
        self._marks["verdict"][self.kept & (sources | targets)] = REASONS.index("in_valid_or_test")

    def drop_duplicates(self) -> None:
        kept = np.flatnonzero(self.kept)
        hashes = self._marks["whole"][kept]
        order = hashes.argsort(kind="stable")
        hashes.sort()
        later = kept[order[1:][hashes[1:] == hashes[:-1]]]
        self._marks["verdict"][later] = REASONS.index("duplicate")

    def hold_out(self, sets: int) -> list[list[Record]]:
        """The sources with the lowest hashes, which no order or seed changes."""
        sources = self._marks["sides"][:, 0]
        hashes = np.sort(sources[self.kept])
        size = min(max(1, int(len(hashes) * HELD_OUT_SHARE)), MAX_HELD_OUT)
        distinct = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        chosen: dict[int, Record] = {}
        self._is_held_out = self.kept & _among(sources, distinct[: size * sets].tolist())
        for line in self.lines(self._is_held_out):
            pair = tuple(line.decode()[:-1].split("\t"))
            digest = sentence_hash(pair[0])
            chosen[digest] = min(pair, chosen.get(digest, pair))
        lowest = [pair for _, pair in sorted(chosen.items())]
        self.drop_reserved(sentence_hashes(lowest))
        self._held_out = len(lowest)
        return [lowest[start::sets] for start in range(sets)]

    def dropped(self) -> dict[str, int]:
        counts = np.bincount(self._marks["verdict"], minlength=len(REASONS)).tolist()
        dropped = dict(zip(REASONS, counts, strict=False))
        if self._held_out is not None:
            dropped["in_valid_or_test"] -= self._held_out
            dropped["held_out"] = self._held_out
        return dropped

    def examples(self) -> dict[str, list[list[str]]]:
        """The first few records that were dropped for each reason."""
        verdicts, wanted = self._marks["verdict"], np.zeros(len(self._marks), dtype=np.bool_)
        for verdict in range(REASONS.index("blank"), len(REASONS)):
            wanted[np.flatnonzero((verdicts == verdict) & ~self._is_held_out)[:EXAMPLES]] = True
        found: dict[str, list[list[str]]] = {}
        for verdict, line in zip(verdicts[wanted], self.lines(wanted), strict=False):
            sides = [side[:EXAMPLE_CHARACTERS] for side in line.decode()[:-1].split("\t")]
            found.setdefault(REASONS[verdict], []).append(sides)
        return found

    def counts(self) -> dict[str, object]:
        return {
            "read": len(self._marks),
            "kept": int(self.kept.sum()),
            "dropped": self.dropped(),
            "unescaped": int(self._marks["unescaped"].sum()),
        }


def _among(hashes: NDArray[np.uint64], wanted: Iterable[int]) -> Mask:
    """`np.isin` would sort `hashes`, in several times their memory."""
    ordered = np.array(sorted(wanted), dtype=np.uint64)
    if not len(ordered):
        return np.zeros(len(hashes), dtype=np.bool_)
    return np.asarray(ordered.take(ordered.searchsorted(hashes), mode="clip") == hashes)
