"""Write and read gzip files of independently compressed blocks. Any gzip reader can open them."""

import gzip
import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, pairwise
from pathlib import Path

from halfpint.utils.files import GZIP_LEVEL, atomic_write
from halfpint.utils.iterables import batched

BLOCK_LINES = 50_000
THREADS = 2
FAST_LEVEL = 1  # For the blocks after the first: twice as fast, and 7% larger.


def write_blocks(path: Path, lines: Iterator[bytes]) -> list[int]:
    """Write the lines, and return the byte offset of each block and of the last block's end."""
    sizes = []
    with atomic_write(path) as stream, ThreadPoolExecutor(THREADS) as pool:
        pending: deque[Future[bytes]] = deque()
        for index, block in enumerate(map(b"".join, batched(lines, BLOCK_LINES))):
            pending.append(pool.submit(_compress, block, FAST_LEVEL if index else GZIP_LEVEL))
            if len(pending) > THREADS:
                sizes.append(stream.write(pending.popleft().result()))
        sizes += [stream.write(future.result()) for future in pending]
        if not sizes:
            stream.write(_compress(b"", GZIP_LEVEL))
    return [0, *accumulate(sizes)]


def read_blocks(path: Path, offsets: list[int]) -> Iterator[str]:
    """Yield the lines of the blocks between the first and the last of `offsets`."""
    with path.open("rb") as stream:
        for start, end in pairwise(offsets):
            stream.seek(start)
            yield from gzip.decompress(stream.read(end - start)).decode().split("\n")[:-1]


def _compress(block: bytes, level: int) -> bytes:
    with gzip.GzipFile("", "wb", level, compressed := io.BytesIO(), mtime=0) as stream:
        stream.write(block)
        stream.flush()  # `write_lines` flushes too, so both write the same bytes for one block.
    return compressed.getvalue()
