"""Choosing validation and test pairs where the user gave none."""

import heapq
from collections.abc import Iterable, Iterator

from halfpint.data.filters import Record, sentence_hash

MAX_PAIRS = 1_000
SHARE = 0.04


class HoldOut:
    """Watches a stream for the sources with the lowest hashes, which no order or seed changes."""

    def __init__(self, sets: int) -> None:
        self._sets = sets
        self._pairs: dict[int, Record] = {}
        self._negated_hashes: list[int] = []  # A heap whose top is the highest hash kept.
        self._count = 0

    def watch(self, pairs: Iterable[Record]) -> Iterator[Record]:
        for pair in pairs:
            self._count += 1
            digest = sentence_hash(pair[0])
            if digest in self._pairs:
                self._pairs[digest] = min(pair, self._pairs[digest])
            else:
                self._pairs[digest] = pair
                heapq.heappush(self._negated_hashes, -digest)
                if len(self._pairs) > self._sets * MAX_PAIRS:
                    del self._pairs[-heapq.heappop(self._negated_hashes)]
            yield pair

    def sets(self) -> list[list[Record]]:
        size = min(max(1, int(self._count * SHARE)), MAX_PAIRS)
        lowest = [pair for _, pair in sorted(self._pairs.items())][: size * self._sets]
        return [lowest[start :: self._sets] for start in range(self._sets)]
