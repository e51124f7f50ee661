"""A gzip file made of blocks that pack and unpack on their own. To other readers it is one text."""

import gzip
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from pathlib import Path

from halfpint.files import GZIP_LEVEL, atomic_write

BLOCK_LINES = 50_000
THREADS = 2


def write_blocks(path: Path, lines: Iterator[bytes]) -> list[int]:
    """Returns where each block starts, and where the last ends."""
    blocks, offsets = iter(lambda: b"".join(islice(lines, BLOCK_LINES)), b""), [0]
    with atomic_write(path) as stream, ThreadPoolExecutor(THREADS) as pool:
        while packed := list(pool.map(_pack, islice(blocks, 2 * THREADS))):
            for block in packed:
                offsets.append(offsets[-1] + stream.write(block))
        if len(offsets) == 1:
            stream.write(_pack(b""))
    return offsets


def read_blocks(path: Path, offsets: list[int]) -> Iterator[str]:
    """The lines between the first and the last of `offsets`."""
    with path.open("rb") as stream:
        for start, end in pairwise(offsets):
            stream.seek(start)
            yield from gzip.decompress(stream.read(end - start)).decode().split("\n")[:-1]


def _pack(block: bytes) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", GZIP_LEVEL, packed, mtime=0) as stream:
        stream.write(block)
        stream.flush()  # As `write_lines` does, so that one block has the same bytes as there.
    return packed.getvalue()
