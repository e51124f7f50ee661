"""Reading strangers' files: gzipped or not, and never past a limit."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from zipfile import BadZipFile

from halfpint.exchange.options import UnsupportedError
from halfpint.messages import HalfpintError

MAX_MODEL_BYTES = 2 << 30


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """Whatever is wrong with the content, the error names the file."""
    with blamed(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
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
