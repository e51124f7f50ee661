"""Checkpoint a shard's translation, with a line of JSON for each chunk that is done."""

import json
import os
from collections.abc import Callable
from typing import IO


class Journal:
    """A journal is a log of translated chunks, replayed while keys match and then overwritten."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file  # Open for reading and appending.
        self._file.seek(0)
        self.replayed_lines = 0

    def translations(self, key: str, translate: Callable[[], list[str]]) -> list[str]:
        """Return the next chunk's translations: the stored ones if `key` matches, or new ones.

        `key` is a hash of everything that the translations depend on.
        """
        offset = self._file.tell()
        line = self._file.readline()
        try:
            entry = json.loads(line)
            if line.endswith(b"\n") and entry["key"] == key:
                self.replayed_lines += len(entry["translations"])
                return list(entry["translations"])
        except ValueError:
            pass  # This is the journal's end, or a line that a kill cut short.

        translations = translate()  # Before truncating, so that a failure loses nothing.
        self._file.seek(offset)
        self._file.truncate()
        entry = {"key": key, "translations": translations}
        self._file.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        return translations
