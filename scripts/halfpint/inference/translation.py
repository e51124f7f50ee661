"""Define a translation with its score and origin, and join those of a text's parts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Translation(NamedTuple):
    """A `Translation` is the output text for a line or sentence, with the model's score."""

    text: str
    score: float  # The mean log-probability per token, or 0 for a line that was passed through.

    @property
    def origin(self) -> str:
        """Return `model`, `memory`, or `mixed` for a line that has sentences from both."""
        return "model"


class Recalled(Translation):
    """A `Recalled` translation comes from the translation memory."""

    origin = "memory"


class PartlyRecalled(Translation):
    origin = "mixed"


def _combine(text: str, parts: Sequence[Translation]) -> Translation:
    """Return the translation that these parts were joined into, with their mean score."""
    kinds = set(map(type, parts)) or {Translation}
    scores = [part.score for part in parts if not isinstance(part, Recalled)]
    kind: type[Translation] = PartlyRecalled if len(kinds) > 1 else kinds.pop()
    return kind(text, sum(scores) / len(scores) if scores else 0.0)


def join_n_bests(
    n_bests: Sequence[list[Translation]], join: Callable[[list[str]], str]
) -> list[Translation]:
    """Return the n-best list whose entry n joins entry n of each part, or its last."""
    by_text: dict[str, Translation] = {}  # Different tokens can spell the same text.
    for n in range(max(map(len, n_bests), default=1)):
        parts = [n_best[min(n, len(n_best) - 1)] for n_best in n_bests]
        text = join([part.text for part in parts])
        # A part that was passed through has no score, and no origin.
        translated = [part for part in parts if part.score or isinstance(part, Recalled)]
        by_text.setdefault(text, _combine(text, translated))
    return list(by_text.values())


NBest = list[Translation]  # The best translation comes first.
