"""Read untrusted files, plain or compressed, within size limits."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from xopen import xopen

from halfpint.utils.errors import HalfpintError

MAX_MODEL_BYTES = 2 << 30
COMPRESSED_SUFFIXES = (".gz", ".zst")
LFS_POINTER = b"version https://git-lfs."
AS_COMMAND = "Marian can still run it for you, as a teacher of kind command."
MAX_COMPRESSION_RATIO = 100  # Weights hardly compress, so this rejects a decompression bomb early.
ALLOWANCE_BYTES = 16 << 20  # A small file may have any ratio.


class UnsupportedError(HalfpintError):
    """The model is valid, but of a kind that halfpint cannot run."""


@contextmanager
def open_untrusted(path: Path, limit: int = MAX_MODEL_BYTES) -> Iterator[BufferedIOBase]:
    """Yield the decompressed file, if it is at most `limit` bytes, inside `as_import_error`."""
    size = path.stat().st_size
    with as_import_error(path), path.open("rb") as raw:
        if raw.read(len(LFS_POINTER)) == LFS_POINTER:
            raise HalfpintError(f"{path} is only a pointer of Git LFS. Run `git lfs pull` there.")
        raw.seek(0)
        if path.suffix not in COMPRESSED_SUFFIXES:
            check_size(size, limit)
            yield raw
            return
        with TemporaryFile() as stream:
            for chunk in _decompress(path):
                stream.write(chunk)
                check_size(stream.tell(), limit)
                _check_ratio(stream.tell(), size)
            stream.seek(0)
            yield stream


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """Yield a temporary folder with a zip file's members, each under its last name alone."""
    with TemporaryDirectory() as temporary:
        (folder := Path(temporary, path.name)).mkdir()  # So that messages name the zip file.
        with open_untrusted(path) as stream, ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            check_size(size := sum(member.file_size for member in members), 2 * MAX_MODEL_BYTES)
            _check_ratio(size, path.stat().st_size)
            for member in members:
                if (name := PurePosixPath(member.filename).name).startswith("."):
                    continue
                is_readable = (
                    member.compress_type in (ZIP_STORED, ZIP_DEFLATED) and not member.flag_bits & 1
                )
                if (folder / name).exists() or not is_readable:
                    raise HalfpintError(
                        f"{path} has {name} encrypted, compressed in an unusual way, or several "
                        "times. Unpack it, and give the model's folder."
                    )
                with archive.open(member) as content, (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
        yield folder


@contextmanager
def as_import_error(path: Path, alternative: str = AS_COMMAND) -> Iterator[None]:
    """Turn a parsing error into a one-line `HalfpintError` that names the file and the remedy.

    `alternative` is the remedy for a valid model that is not supported.
    """
    try:
        yield
    except UnsupportedError as error:
        raise HalfpintError(f"cannot import {path}: {error}. {alternative}") from None
    except (ValueError, EOFError, zlib.error, BadZipFile) as error:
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


def _check_ratio(size: int, compressed_size: int) -> None:
    if size > ALLOWANCE_BYTES + MAX_COMPRESSION_RATIO * compressed_size:
        raise ValueError(f"it unpacks to over {MAX_COMPRESSION_RATIO} times its size")


def _decompress(path: Path) -> Iterator[bytes]:
    try:
        # With threads, xopen runs an external program, which can miss a truncated .zst.
        with xopen(path, "rb", threads=0) as stream:
            while chunk := stream.read(1 << 20):
                yield chunk
    except EOFError:
        raise
    except Exception as error:  # Each of the libraries behind xopen has errors of its own.
        raise ValueError(str(error)) from None
