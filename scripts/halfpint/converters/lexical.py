"""Marian's shortlists: the binary one, and the table of probabilities that it is made from."""

import heapq
import re
import struct
from collections import Counter, defaultdict
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from halfpint.converters.streams import require_at_most, take
from halfpint.data.stored import Stored
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import EOS, Vocabulary

MAGIC = 0xF11A48D5013417F5.to_bytes(8, "little")
MAX_BYTES = 128 << 20
TABLE_FIRST = TABLE_BEST = 100  # What Marian takes from a table, unless it is told otherwise.
TOLERATED_UNKNOWN_SHARE = 0.1


def write(shortlist: Shortlist | None, vocab_size: int) -> bytes:
    """With no shortlist, one that allows every piece: Bergamot's WebAssembly build needs a file."""
    last = np.array([vocab_size - 1])
    # Engines refuse a file whose last list is empty. A source's own piece is allowed anyway.
    filler = Shortlist.of(last, last, vocab_size, 0 if shortlist else vocab_size)
    lists = shortlist.union(filler) if shortlist else filler
    sizes = (lists.first, np.diff(lists.offsets).max(), len(lists.offsets), len(lists.targets))
    body = struct.pack("<4Q", *sizes)
    body += lists.offsets.astype("<u8").tobytes() + lists.targets.astype("<u4").tobytes()
    return MAGIC + struct.pack("<Q", _checksum(body)) + body


def read(stream: BufferedIOBase, vocab_size: int) -> Shortlist | None:
    if take(stream, 8) != MAGIC:
        raise ValueError("it is not a binary shortlist")
    (checksum,) = struct.unpack("<Q", take(stream, 8))
    sizes = take(stream, 32)
    first, _, offset_count, target_count = struct.unpack("<4Q", sizes)
    if not 1 <= offset_count <= vocab_size + 1:  # Marian stops at the last piece that has a list.
        raise ValueError(f"it is for a vocabulary of {offset_count - 1:,}, not {vocab_size:,}")
    require_at_most(4 * target_count, MAX_BYTES)
    arrays = take(stream, 8 * offset_count + 4 * target_count)
    if _checksum(sizes + arrays) != checksum:
        raise ValueError("its checksum does not match")
    offsets = np.frombuffer(arrays, "<u8", offset_count)
    targets = np.frombuffer(arrays, "<u4", offset=offsets.nbytes)
    if offsets[0] or offsets[-1] != target_count or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("its offsets are out of order")
    if targets.max(initial=0) >= vocab_size:
        raise ValueError("it names a piece outside the vocabulary")
    sources = np.repeat(np.arange(offset_count - 1), np.diff(offsets).astype(np.int64))
    return Shortlist.of(sources, targets, vocab_size, first) if first < vocab_size else None


def is_binary(stream: BufferedIOBase) -> bool:
    found = stream.read(len(MAGIC)) == MAGIC
    stream.seek(0)
    return found


def read_table(path: Path, vocabulary: Vocabulary) -> Shortlist:
    ids = {piece: index for index, piece in enumerate(vocabulary.pieces())}
    best: dict[int, list[tuple[float, int]]] = defaultdict(list)
    known: Counter[bool] = Counter()
    for number, line in enumerate(Stored(path).rows(), start=1):
        if not line.strip():
            continue
        try:
            target, source, probability = re.findall("[^ \t]+", line)  # A piece may be U+00A0.
            entry = (float(probability), ids.get(target, EOS))
        except ValueError:
            raise ValueError(f"line {number} is not `target source probability`") from None
        if not 0 <= entry[0] <= 1:
            raise ValueError(f"line {number} has {probability}, which is no probability")
        if "NULL" in (source, target):
            continue
        known[source in ids and target in ids] += 1
        if source in ids and target in ids:
            own = best[ids[source]]
            (heapq.heappush if len(own) < TABLE_BEST else heapq.heappushpop)(own, entry)
    if not best:
        raise ValueError("none of its pieces is in the vocabulary")
    if (share := known[False] / known.total()) > TOLERATED_UNKNOWN_SHARE:
        raise ValueError(f"{share:.0%} of its lines name pieces that the vocabulary lacks")
    sources, targets = np.array([(key, target) for key in best for _, target in best[key]]).T
    return Shortlist.of(sources, targets, len(vocabulary), min(TABLE_FIRST, len(vocabulary)))


def _checksum(body: bytes) -> int:
    state = 0
    for (word,) in struct.iter_unpack("<Q", memoryview(body)[: len(body) // 8 * 8]):
        state ^= (word + 0x9E3779B9 + (state << 6) + (state >> 2)) % 2**64
    return state
