"""A gzip file made of blocks that pack and unpack on their own. To other readers it is one text."""

import gzip
import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, chain, islice, pairwise, repeat
from pathlib import Path

from halfpint.utils.files import GZIP_LEVEL, atomic_write

BLOCK_LINES = 50_000
THREADS = 2
QUICK_LEVEL = 1  # For the blocks after the first: twice as fast, and 7% larger.


def write_blocks(path: Path, lines: Iterator[bytes]) -> list[int]:
    """Returns where each block starts, and where the last ends."""
    blocks, sizes = iter(lambda: b"".join(islice(lines, BLOCK_LINES)), b""), []
    with atomic_write(path) as stream, ThreadPoolExecutor(THREADS) as pool:
        packing: deque[Future[bytes]] = deque()
        for block, level in zip(blocks, chain([GZIP_LEVEL], repeat(QUICK_LEVEL)), strict=False):
            packing.append(pool.submit(_pack, block, level))
            if len(packing) > THREADS:
                sizes.append(stream.write(packing.popleft().result()))
        sizes += [stream.write(block.result()) for block in packing]
        if not sizes:
            stream.write(_pack(b"", GZIP_LEVEL))
    return [0, *accumulate(sizes)]


def read_blocks(path: Path, offsets: list[int]) -> Iterator[str]:
    """The lines between the first and the last of `offsets`."""
    with path.open("rb") as stream:
        for start, end in pairwise(offsets):
            stream.seek(start)
            yield from gzip.decompress(stream.read(end - start)).decode().split("\n")[:-1]


def _pack(block: bytes, level: int) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", level, packed, mtime=0) as stream:
        stream.write(block)
        stream.flush()  # As `write_lines` does, so that one block has the same bytes as there.
    return packed.getvalue()
