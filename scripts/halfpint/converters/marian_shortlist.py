"""Read and write Marian's binary shortlist, and read the lexical table that it is built from."""

import heapq
import re
import struct
from collections import defaultdict
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from halfpint.converters.safe_reading import check_size, read_exactly
from halfpint.data.input_file import InputFile
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import EOS, Vocabulary

MAGIC = 0xF11A48D5013417F5.to_bytes(8, "little")
MAX_BYTES = 128 << 20
FREQUENT_COUNT = 100  # Marian's default for how many of the first pieces are always allowed.
BEST_COUNT = 100  # Its default for how many translations of each source piece are allowed.
MAX_UNKNOWN_SHARE = 0.1


def serialize(shortlist: Shortlist | None, vocab_size: int) -> bytes:
    """Return a binary shortlist. None allows all pieces, as Bergamot's WASM build needs a file."""
    last = np.array([vocab_size - 1])
    # Engines reject a file whose last list is empty. A source piece is always allowed anyway.
    filler = Shortlist.from_pairs(last, last, vocab_size, 0 if shortlist else vocab_size)
    lists = shortlist.union(filler) if shortlist else filler
    sizes = (lists.first, np.diff(lists.offsets).max(), len(lists.offsets), len(lists.targets))
    body = struct.pack("<4Q", *sizes)
    body += lists.offsets.astype("<u8").tobytes() + lists.targets.astype("<u4").tobytes()
    return MAGIC + struct.pack("<Q", _checksum(body)) + body


def read_binary(stream: BufferedIOBase, vocab_size: int) -> Shortlist | None:
    """Return a validated binary shortlist, or None if it allows the whole vocabulary."""
    if read_exactly(stream, 8) != MAGIC:
        raise ValueError("it is not a binary shortlist")
    (checksum,) = struct.unpack("<Q", read_exactly(stream, 8))
    sizes = read_exactly(stream, 32)
    first, _, offset_count, target_count = struct.unpack("<4Q", sizes)
    if not 1 <= offset_count <= vocab_size + 1:  # Marian stops at the last piece that has a list.
        raise ValueError(f"it is for a vocabulary of {offset_count - 1:,}, not {vocab_size:,}")
    check_size(4 * target_count, MAX_BYTES)
    arrays = read_exactly(stream, 8 * offset_count + 4 * target_count)
    if _checksum(sizes + arrays) != checksum:
        raise ValueError("its checksum does not match")
    offsets = np.frombuffer(arrays, "<u8", offset_count)
    targets = np.frombuffer(arrays, "<u4", offset=offsets.nbytes)
    if offsets[0] or offsets[-1] != target_count or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("its offsets are out of order")
    if targets.max(initial=0) >= vocab_size:
        raise ValueError("it names a piece outside the vocabulary")
    sources = np.repeat(np.arange(offset_count - 1), np.diff(offsets).astype(np.int64))
    return Shortlist.from_pairs(sources, targets, vocab_size, first) if first < vocab_size else None


def read_lexical_table(path: Path, vocabulary: Vocabulary) -> Shortlist:
    """Return the shortlist of each piece's best translations in `target source p` lines."""
    source_ids, target_ids = (
        {piece: index for index, piece in enumerate(side.pieces())}
        for side in (vocabulary, vocabulary.target)
    )
    heaps: dict[int, list[tuple[float, int]]] = defaultdict(list)  # The best targets by source.
    entry_count = unknown_count = 0
    for number, line in enumerate(InputFile(path).lines(), start=1):
        if not line.strip():
            continue
        try:
            target, source, probability = re.findall("[^ \t]+", line)  # A piece may be U+00A0.
            entry = (float(probability), target_ids.get(target, EOS))
        except ValueError:
            raise ValueError(f"line {number} is not `target source probability`") from None
        if not 0 <= entry[0] <= 1:
            raise ValueError(f"line {number} has {probability}, which is not a probability")
        if "NULL" in (source, target):
            continue
        entry_count += 1
        if source in source_ids and target in target_ids:
            heap = heaps[source_ids[source]]
            (heapq.heappush if len(heap) < BEST_COUNT else heapq.heappushpop)(heap, entry)
        else:
            unknown_count += 1
    if not heaps:
        raise ValueError("none of its pieces is in the vocabulary")
    if (unknown_share := unknown_count / entry_count) > MAX_UNKNOWN_SHARE:
        raise ValueError(f"{unknown_share:.0%} of its lines name pieces outside the vocabulary")
    sources, targets = np.array([(key, target) for key in heaps for _, target in heaps[key]]).T
    vocab_size = len(vocabulary)
    return Shortlist.from_pairs(sources, targets, vocab_size, min(FREQUENT_COUNT, vocab_size))


def _checksum(body: bytes) -> int:
    """Return Marian's hash of the whole 64-bit words in `body`."""
    state = 0
    for (word,) in struct.iter_unpack("<Q", memoryview(body)[: len(body) // 8 * 8]):
        state ^= (word + 0x9E3779B9 + (state << 6) + (state >> 2)) % 2**64
    return state
