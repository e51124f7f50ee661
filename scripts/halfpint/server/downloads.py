"""Hold translated files in memory, until their clients fetch them."""

import secrets
from time import monotonic
from typing import NamedTuple

from halfpint.server.errors import RequestError

KEPT_SECONDS = 600
MAX_BYTES, MAX_FILES = 50_000_000, 1_000


class Download(NamedTuple):
    name: str
    content: bytes
    expiry: float


class Downloads:
    """`Downloads` gives each file a token that cannot be guessed. Old ones make room for new."""

    def __init__(self) -> None:
        self._by_token: dict[str, Download] = {}

    def add(self, name: str, content: bytes) -> str:
        token = secrets.token_urlsafe()
        self._by_token[token] = Download(name, content, monotonic() + KEPT_SECONDS)
        total = sum(len(download.content) for download in self._by_token.values())
        for old_token, download in list(self._by_token.items())[:-1]:
            if (
                total > MAX_BYTES
                or len(self._by_token) > MAX_FILES
                or download.expiry < monotonic()
            ):
                total -= len(self._by_token.pop(old_token).content)
        return token

    def get(self, token: str) -> Download:
        download = self._by_token.get(token)
        if not download or download.expiry < monotonic():
            raise RequestError(404, "This file has expired. Translate it again.")
        return download
