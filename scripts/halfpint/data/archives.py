"""List and open the members of an archive: a zip file, a tar file, or a folder."""

import io
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from xopen import xopen

from halfpint.utils.files import visible_files

# A compressed tar file can be read only from its start, so one pass keeps its small members.
MAX_KEPT_MEMBER_BYTES, MAX_KEPT_BYTES = 4_000_000, 200_000_000
_TAR_NAME = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst)$", re.I)


def is_archive(path: Path) -> bool:
    return path.is_dir() or _is_zip(path) or bool(_TAR_NAME.search(path.name))


def member_names(path: Path) -> list[str]:
    """Return the names of an archive's files, sorted."""
    if path.is_dir():
        return [file.relative_to(path).as_posix() for file in visible_files(path)]
    if _is_zip(path):
        with ZipFile(path) as archive:
            return sorted(archive.namelist())
    return sorted(_tar_index(path, path.stat().st_ctime_ns))


@contextmanager
def open_member(path: Path, name: str, opened: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """Yield a member's stream. `opened` is the archive, if the caller has opened it already."""
    if path.is_dir():
        with (path / name).open("rb") as file:
            yield file
    elif _is_zip(path):
        with ZipFile(opened or path) as archive, archive.open(name) as stream:
            yield stream
    elif (content := _tar_index(path, path.stat().st_ctime_ns)[name]) is not None:
        yield io.BytesIO(content)
    else:
        for member_name, _, stream in _tar_members(opened or path):
            if member_name == name:
                yield io.BufferedReader(_Unseekable(stream))
                return


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


@lru_cache(maxsize=1)
def _tar_index(path: Path, change_time: int) -> dict[str, bytes | None]:
    """Return each member's content by its name, or None for one that is too large to keep."""
    index: dict[str, bytes | None] = {}
    room = MAX_KEPT_BYTES
    for name, size, stream in _tar_members(path):
        index[name] = stream.read() if size <= min(room, MAX_KEPT_MEMBER_BYTES) else None
        room -= len(index[name] or b"")
    return index


def _tar_members(source: Path | IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Yield each regular file's name, size and stream. Links are never followed."""
    # With threads, xopen runs an external program, which can miss a truncated .zst.
    with xopen(source, "rb", threads=0) as raw, tarfile.open(fileobj=raw, mode="r|") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name.removeprefix("./"), member.size, stream
        while raw.read(MAX_KEPT_MEMBER_BYTES):  # The checksum of the compression comes last.
            pass


class _Unseekable(io.RawIOBase):
    """This wraps a member of a streamed tar file, which fails if asked whether it can seek."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
