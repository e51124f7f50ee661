"""Checkpoint a shard's translation, with a line of JSON for each chunk that is done."""

import json
import os
import shutil
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from halfpint.utils.files import atomic_write


class Journal:
    """A journal is a log of translated chunks, replayed while keys match and then overwritten."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0  # Where the next chunk's line starts.
        self.replayed_lines = 0
        path.touch()

    def translations(self, key: str, translate: Callable[[], list[str]]) -> list[str]:
        """Return the next chunk's translations: the stored ones if `key` matches, or new ones.

        `key` is a hash of everything that the translations depend on.
        """
        with self._path.open("rb") as file:
            file.seek(self._offset)
            line = file.readline()
        # The journal may end here, or the line may be cut short or damaged.
        with suppress(ValueError, KeyError, TypeError):
            entry = json.loads(line)
            if line.endswith(b"\n") and entry["key"] == key:
                translations = list(entry["translations"])
                if entry.get("crc32") in (None, _crc32(translations)):  # Older entries have none.
                    self._offset += len(line)
                    self.replayed_lines += len(translations)
                    return translations

        translations = translate()  # Before the rest is dropped, so that a failure loses nothing.
        if line:
            self._drop_rest()
        entry = {"key": key, "translations": translations, "crc32": _crc32(translations)}
        with self._path.open("ab") as file:
            self._offset += file.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())
            file.flush()
            os.fsync(file.fileno())
        return translations

    def _drop_rest(self) -> None:
        """Keep only the replayed lines, in a new file: replaced/ may hold a link to the old one."""
        with self._path.open("rb") as old, atomic_write(self._path) as new:
            shutil.copyfileobj(old, new)
            new.truncate(self._offset)


def _crc32(translations: list[str]) -> int:
    return zlib.crc32(json.dumps(translations).encode())


def predates_checks(journals: Iterable[Path]) -> bool:
    """Return whether a release that did not check teachers wrote all these journals' chunks."""
    last_lines: list[bytes] = []
    for path in filter(Path.exists, journals):
        with path.open("rb") as file:
            last_lines += deque(file, maxlen=1)
    return bool(last_lines) and all(line.endswith(b"]}\n") for line in last_lines)  # No crc32.
