"""Identify files by their contents, and hash a file again only once it has changed."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from halfpint.utils.files import read_json, sha256_of, sorted_json, visible_files, write_json

# A file can change twice within one tick of the file system's clock, so a newer one is not cached.
FINE_TICK_SECONDS, COARSE_TICK_SECONDS = 0.05, 2


class FileState(NamedTuple):
    """A file, or all the visible files under a folder, has this size and checksum."""

    bytes: int
    sha256: str


def file_names(folder: Path) -> list[str]:
    return [str(file.relative_to(folder)) for file in visible_files(folder)]


class Checksums:
    """This hashes files through a cache, which is only ever a shortcut: any part may be lost."""

    def __init__(self, cache_file: Path) -> None:
        self._cache_file = cache_file
        self._cache = self._read_cache()  # By path: the file's size and times, then its checksum.
        self._additions: dict[str, list[str]] = {}

    def of(self, path: Path, only: list[str] | None = None) -> FileState | None:
        """Return the state of a file, or of a folder's files or `only` these. None if missing."""
        try:
            if not path.is_dir():
                return self._of_file(path)
            files = {name: self._of_file(path / name) for name in only or file_names(path)}
        except (FileNotFoundError, NotADirectoryError):
            return None
        checksum = hashlib.sha256(sorted_json(files).encode()).hexdigest()
        return FileState(sum(state.bytes for state in files.values()), checksum)

    def save(self) -> None:
        """Add the new checksums to the cache, which other jobs may have added to meanwhile."""
        if self._additions:
            with suppress(OSError):  # The run may be somebody else's, or the disk full.
                cache = self._read_cache() | self._additions
                write_json(self._cache_file, {p: cache[p] for p in cache if Path(p).exists()})
            self._additions = {}

    def _of_file(self, path: Path) -> FileState:
        status, key = path.stat(), str(path.absolute())
        # The change time catches copies that preserve the modification time.
        signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        match self._cache.get(key):
            case [cached_signature, str(checksum)] if cached_signature == signature:
                return FileState(status.st_size, checksum)
        tick = FINE_TICK_SECONDS if status.st_ctime_ns % 10**9 else COARSE_TICK_SECONDS
        is_settled = time.time() - status.st_ctime > tick
        checksum = sha256_of(path)
        if is_settled:
            self._cache[key] = self._additions[key] = [signature, checksum]
        return FileState(status.st_size, checksum)

    def _read_cache(self) -> dict[str, list[str]]:
        try:
            return dict(read_json(self._cache_file))
        except (OSError, ValueError, TypeError):
            return {}
