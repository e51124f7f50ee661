"""Read a search's trace by ranges of text, and not by tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.vocabulary import Vocabulary
from halfpint.inference.engine import Ids, Trace
from halfpint.text.unmasking import Range
from halfpint.text.words import find_words

Matrix = NDArray[np.floating]


@dataclass(frozen=True)
class Decoding:
    """A `Decoding` is a model's input and its post-processed output, with the search's trace."""

    source: str
    text: str
    ids: Ids
    trace: Trace
    vocabulary: Vocabulary

    def attention(self, targets: Sequence[Range], sources: Sequence[Range]) -> Matrix:
        """Return the share of each target range's attention that each source range gets."""
        assert self.trace.alignment is not None, "the model is autoregressive"
        first = len(self.vocabulary.source_prefix)
        by_token = self.trace.alignment[:, first:-1]  # The target tag and EOS have no text.
        is_in_range = _overlaps(sources, self._source_offsets) > 0
        return self._token_weights(targets, by_characters=True) @ (by_token @ is_in_range.T)

    def confidences(self, targets: Sequence[Range]) -> list[float]:
        """Return the geometric mean of the tokens' probabilities, for each target range."""
        log_probs = self._token_weights(targets, by_characters=False) @ self.trace.log_probs
        return list(np.exp(log_probs).clip(max=1).tolist())

    def _token_weights(self, targets: Sequence[Range], *, by_characters: bool) -> Matrix:
        """Return the weights that average over each range's tokens."""
        overlaps = _overlaps(targets, self._target_offsets)
        weights = overlaps if by_characters else overlaps > 0
        averages: Matrix = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
        return averages

    @cached_property
    def _source_offsets(self) -> Matrix:
        return _to_array(self.vocabulary.encode_offsets(self.source))

    @cached_property
    def _target_offsets(self) -> Matrix:
        """Return each token's range in `text`. Post-processing may have removed some tokens."""
        raw, offsets = self.vocabulary.target.decode_offsets(self.ids)
        if raw == self.text:
            return _to_array(offsets)
        old, new = find_words(raw), find_words(self.text)
        words = [raw[a:b] for a, b in old], [self.text[a:b] for a, b in new]
        moves = [(0, 0)]  # Offsets in the raw text, each with its place in `text`.
        for i, j, size in SequenceMatcher(None, *words, autojunk=False).get_matching_blocks():
            for before, after in zip(old[i : i + size], new[j : j + size], strict=True):
                moves += zip(before, after, strict=True)
        moves.append((len(raw), len(self.text)))
        raw_offsets, places = np.array(moves).T
        moved: Matrix = np.interp(_to_array(offsets), raw_offsets, places)
        return moved


def _to_array(offsets: list[Range]) -> Matrix:
    """Return tokens' ranges as an array. A character's first bytes get the character, too."""
    ranges = np.array(offsets, dtype=np.float32).reshape(-1, 2)
    ranges[:, 1] = np.maximum(ranges[:, 1], ranges[:, 0] + 1)
    return ranges


def _overlaps(ranges: Sequence[Range], tokens: Matrix) -> Matrix:
    """Return how many characters each range shares with each token."""
    edges = np.array(ranges, dtype=np.float32).reshape(-1, 2)
    shared = np.minimum(edges[:, 1:], tokens[:, 1]) - np.maximum(edges[:, :1], tokens[:, 0])
    overlaps: Matrix = np.maximum(shared, 0)
    return overlaps
