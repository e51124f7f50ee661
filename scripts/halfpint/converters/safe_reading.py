"""Read untrusted files, plain or gzipped, within size limits."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile
from zipfile import BadZipFile

from halfpint.utils.errors import HalfpintError

MAX_MODEL_BYTES = 2 << 30
MAX_GZIP_RATIO = 100  # Weights hardly compress, so this rejects a decompression bomb early.
GZIP_ALLOWANCE_BYTES = 16 << 20  # A small file may have any ratio.


class UnsupportedError(HalfpintError):
    """The model is valid, but of a kind that halfpint cannot run."""


@contextmanager
def open_untrusted(path: Path, limit: int = MAX_MODEL_BYTES) -> Iterator[BufferedIOBase]:
    """Yield the decompressed file, if it is at most `limit` bytes, inside `as_import_error`."""
    size = path.stat().st_size
    if path.suffix != ".gz":
        with as_import_error(path), path.open("rb") as stream:
            check_size(size, limit)
            yield stream
        return
    with as_import_error(path), gzip.open(path) as compressed, TemporaryFile() as stream:
        while chunk := compressed.read(1 << 20):
            stream.write(chunk)
            check_size(stream.tell(), limit)
            if stream.tell() > GZIP_ALLOWANCE_BYTES + MAX_GZIP_RATIO * size:
                raise ValueError(f"it unpacks to over {MAX_GZIP_RATIO} times its size")
        stream.seek(0)
        yield stream


@contextmanager
def as_import_error(path: Path) -> Iterator[None]:
    """Turn a parsing error into a one-line `HalfpintError` that names the file and the remedy."""
    try:
        yield
    except UnsupportedError as error:
        remedy = "Marian can still run it for you, as a teacher of kind command."
        raise HalfpintError(f"cannot import {path}: {error}. {remedy}") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, BadZipFile) as error:
        reason = "it is truncated" if isinstance(error, EOFError) else str(error).partition("\n")[0]
        remedy = "Use a whole copy of the right file."
        raise HalfpintError(f"cannot import {path}: {reason.rstrip('.')}. {remedy}") from None


def read_exactly(stream: BufferedIOBase, size: int) -> bytes:
    if len(content := stream.read(size)) < size:
        raise EOFError
    return content


def check_size(size: int, limit: int = MAX_MODEL_BYTES) -> None:
    if size > limit:
        raise ValueError(f"its content is larger than the limit of {limit >> 20:,} MiB")
