"""Checksums of users' files, remembered so that a large corpus is read for them only once."""

import time
from contextlib import suppress
from pathlib import Path

from halfpint.utils.files import read_json, sha256_of, write_json

# A file can change twice within one tick of its clock, which may be this long.
SETTLING_SECONDS = 2


class Checksums:
    def __init__(self, run_folder: Path) -> None:
        self._file = run_folder / ".snakemake/checksums.json"
        self._known: dict[str, str] = read_json(self._file) if self._file.exists() else {}
        self._used: dict[str, str] = {}

    def of(self, path: Path) -> str:
        # The change time is there for copies that keep the modification time.
        status = path.stat()
        key = f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        settled = time.time() - status.st_ctime > SETTLING_SECONDS
        checksum = self._known.get(key) or sha256_of(path)
        if settled:
            self._used[key] = checksum
        return checksum

    def save(self) -> None:
        if self._used != self._known:
            with suppress(PermissionError):  # Looking at somebody else's run is no fault.
                write_json(self._file, self._used)
