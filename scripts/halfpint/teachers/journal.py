"""A shard's checkpoint: a line of JSON for each chunk that the teacher has translated."""

import json
import os
from collections.abc import Callable
from typing import IO


class Journal:
    """Replays its entries while they are the ones asked for, and writes new ones from there on."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file  # Open for reading and appending.
        self._file.seek(0)
        self.replayed = 0

    def translations(self, key: str, translate: Callable[[], list[str]]) -> list[str]:
        """`key` stands for all that the translations depend on."""
        place = self._file.tell()
        line = self._file.readline()
        try:
            entry = json.loads(line)
            if line.endswith(b"\n") and entry["key"] == key:
                self.replayed += len(entry["translations"])
                return list(entry["translations"])
        except ValueError:
            pass  # The journal's end, or a line that a kill tore.

        translations = translate()  # First, so that a teacher that fails costs no earlier work.
        self._file.seek(place)
        self._file.truncate()
        entry = {"key": key, "translations": translations}
        self._file.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        return translations
