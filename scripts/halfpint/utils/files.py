"""Read files, and write them atomically and with reproducible bytes."""

import fcntl
import gzip
import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from halfpint.utils.errors import HalfpintError
from halfpint.utils.locks import is_locked

_PARTIAL_SUFFIX = ".partial"
GZIP_LEVEL = 3


def partial_path(path: Path) -> Path:
    """Return this process's temporary name for `path`, which `remove_partial_files` matches."""
    return path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL_SUFFIX}")


@contextmanager
def atomic_write(
    path: Path, old: Path | None = None, unfinished: Path | None = None
) -> Iterator[IO[bytes]]:
    """Write to a temporary file, and rename it once synced. The previous file moves to `old`.

    If the writer raises a `HalfpintError`, anything that it has written moves to `unfinished`.
    """
    if str(path.parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
        # A rename would replace /dev/null, a pipe, or the file behind /dev/stdout.
        with path.open("ab") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path)
    try:
        with _open_partial(partial) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if old and path.exists():
                path.replace(old)
            partial.replace(path)
    except HalfpintError:
        if unfinished and partial.stat().st_size:
            partial.replace(unfinished)
        raise
    except OSError as error:
        if error.errno and not error.filename:  # A failed write names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yield a temporary folder next to `beside`, and delete it afterwards."""
    partial = partial_path(beside)
    partial.parent.mkdir(parents=True, exist_ok=True)
    with _open_partial(_owner_file(partial)):
        try:
            partial.mkdir()
            yield partial
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            _owner_file(partial).unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path` if the block succeeds."""
    with scratch_folder(path) as partial:
        yield partial
        shutil.rmtree(path, ignore_errors=True)
        partial.replace(path)


def remove_partial_files(folder: Path) -> None:
    """Delete the temporary files and folders that killed processes left under `folder`."""
    for path in list(folder.rglob(f".*{_PARTIAL_SUFFIX}")):
        if not path.is_dir():
            if not is_locked(path):
                path.unlink(missing_ok=True)
        elif not is_locked(_owner_file(path)):
            shutil.rmtree(path, ignore_errors=True)


def _open_partial(path: Path) -> IO[bytes]:
    """Open a temporary file under a lock, which shows that its writer is alive."""
    stream = path.open("wb")
    with suppress(OSError):  # Not every file system has locks, and only a run's folder needs them.
        fcntl.flock(stream, fcntl.LOCK_EX)
    return stream


def _owner_file(partial_folder: Path) -> Path:
    """Return the file that is locked for a temporary folder, since NFS cannot lock a folder."""
    return partial_folder.with_suffix(f".owner{_PARTIAL_SUFFIX}")


def visible_files(folder: Path) -> list[Path]:
    """Return the files under a folder, at any depth and sorted, without hidden ones."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return sorted(path for path in files if "/." not in f"/{path.relative_to(folder)}")


def size_of(path: Path) -> int:
    """Return the size in bytes of a file, or of the visible files under a folder."""
    return sum(file.stat().st_size for file in (visible_files(path) if path.is_dir() else [path]))


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Stream UTF-8 lines to a file, gzipped if its name ends in .gz."""
    with atomic_write(path) as stream:
        if path.suffix != ".gz":
            stream.writelines(f"{line}\n".encode() for line in lines)
            return
        gzipped = gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0)  # Store no name or time.
        with io.TextIOWrapper(gzipped, encoding="utf-8", newline="\n") as text:
            text.writelines(f"{line}\n" for line in lines)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a file that `write_lines` wrote. Users' files need `halfpint.data`."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="\n") as text:
        for line in text:
            yield line.removesuffix("\n")


def sorted_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2, ensure_ascii=False)])


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_of_folder(folder: Path, hash_file: Callable[[Path], str] = sha256_of) -> str:
    """Hash the names and contents of a folder's files, skipping hidden ones and subfolders."""
    files = {path.name: hash_file(path) for path in folder.glob("[!.]*") if path.is_file()}
    return hashlib.sha256(sorted_json(files).encode()).hexdigest()


def read_tsv(path: Path, *, reverse: bool = False) -> Iterator[tuple[str, ...]]:
    """Yield each line's fields, in reverse order if `reverse` is set."""
    return (tuple(line.split("\t")[:: -1 if reverse else 1]) for line in read_lines(path))


def write_tsv(path: Path, records: Iterable[tuple[str, ...]]) -> None:
    write_lines(path, map("\t".join, records))
