"""Reading strangers' files: gzipped or not, and never past a limit."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile
from zipfile import BadZipFile

from halfpint.converters.options import UnsupportedError
from halfpint.utils.errors import HalfpintError

MAX_MODEL_BYTES = 2 << 30
MAX_GZIP_RATIO = 100  # Weights hardly compress. A small file must not take long to refuse.


@contextmanager
def opened(path: Path, limit: int) -> Iterator[BufferedIOBase]:
    """Its content, up to `limit` bytes. Whatever is wrong with it, the error names the file."""
    size = path.stat().st_size
    if path.suffix != ".gz":
        with blamed(path), path.open("rb") as stream:
            require_at_most(size, limit)
            yield stream
        return
    with blamed(path), gzip.open(path) as packed, TemporaryFile() as stream:
        while chunk := packed.read(1 << 20):
            stream.write(chunk)
            require_at_most(stream.tell(), limit)
            if stream.tell() > (16 << 20) + MAX_GZIP_RATIO * size:
                raise ValueError(f"it unpacks to over {MAX_GZIP_RATIO} times its size")
        stream.seek(0)
        yield stream


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise HalfpintError(
            f"cannot import {path}: {error}. Marian can still run it for you, as a teacher of "
            "kind command."
        ) from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, BadZipFile) as error:
        reason = "it is cut short" if isinstance(error, EOFError) else str(error).partition("\n")[0]
        raise HalfpintError(
            f"cannot import {path}: {reason.rstrip('.')}. Use a whole copy of the right file."
        ) from None


def take(stream: BufferedIOBase, size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content


def require_at_most(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"its content is larger than the limit of {limit >> 20:,} MiB")
