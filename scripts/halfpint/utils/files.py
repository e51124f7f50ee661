"""Files that are whole or absent, and the same bytes every time."""

import gzip
import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_PARTIAL_SUFFIX = ".partial"
GZIP_LEVEL = 3


def partial_path(path: Path) -> Path:
    """A name beside `path` for this process alone, which `remove_partial_files` will find."""
    return path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL_SUFFIX}")


@contextmanager
def atomic_write(path: Path, old: Path | None = None) -> Iterator[IO[bytes]]:
    """Write under a temporary name, and rename only once everything is on disk.

    What `path` held until then moves to `old`.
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
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if old and path.exists():
            path.replace(old)
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # A failed write names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    partial = partial_path(beside)
    partial.mkdir(parents=True)
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which replaces `path` only once it is whole."""
    with scratch_folder(path) as partial:
        yield partial
        shutil.rmtree(path, ignore_errors=True)
        partial.replace(path)


def remove_partial_files(folder: Path) -> None:
    """What killed writers left behind."""
    for path in list(folder.rglob(f".*{_PARTIAL_SUFFIX}")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Stream UTF-8 lines to a file, gzipped if its name ends in .gz."""
    with atomic_write(path) as stream:
        if path.suffix != ".gz":
            stream.writelines(f"{line}\n".encode() for line in lines)
            return
        # gzip would store the name and the time.
        packed = gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0)
        with io.TextIOWrapper(packed, encoding="utf-8", newline="\n") as text:
            text.writelines(f"{line}\n" for line in lines)


def read_lines(path: Path) -> Iterator[str]:
    """Stream a file that `write_lines` wrote. Users' files go through `data.reading`."""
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


def read_json_lines(path: Path) -> list[Any]:
    """Of a file that is appended to: it may be missing, or end in half a line."""
    whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return list(map(json.loads, whole_lines))


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_of_folder(folder: Path, of_file: Callable[[Path], str] = sha256_of) -> str:
    """Of the visible files that lie directly in it."""
    files = {path.name: of_file(path) for path in folder.glob("[!.]*") if path.is_file()}
    return hashlib.sha256(sorted_json(files).encode()).hexdigest()


def read_tsv(path: Path, *, reverse: bool = False) -> Iterator[tuple[str, ...]]:
    return (tuple(line.split("\t")[:: -1 if reverse else 1]) for line in read_lines(path))


def write_tsv(path: Path, records: Iterable[tuple[str, ...]]) -> None:
    write_lines(path, map("\t".join, records))
