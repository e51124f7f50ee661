"""The progress line."""

import time
from datetime import timedelta

from halfpint.messages import say

INTERVAL_SECONDS = 15


class Progress:
    def __init__(self, done: int, total: int) -> None:
        self._first, self._total = done, total
        self._started = self._shown = time.monotonic()
        self._loss, self._tokens = 0.0, 0

    def record(self, update: int, loss: float, tokens: int) -> None:
        self._loss += loss * tokens
        self._tokens += tokens
        now = time.monotonic()
        if now - self._shown < INTERVAL_SECONDS and update not in (self._first + 1, self._total):
            return
        pace = (now - self._started) / (update - self._first)
        left = timedelta(seconds=round(pace * (self._total - update)))
        say(
            f"update {update}/{self._total}  loss {self._loss / self._tokens:.3f}  "
            f"{self._tokens / (now - self._shown):,.0f} tokens/s  {left} left"
        )
        self._shown, self._loss, self._tokens = now, 0.0, 0
