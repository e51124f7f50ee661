"""Align tokenized pairs, for guided alignment, with two HMMs that are trained to agree.

One HMM explains the target's tokens by the source's, and the other the reverse (Liang, Taskar and
Klein, 2006). A link counts only as far as both believe in it, so they share one table of counts.
The result gives each token an alignment group. A target token links to all the source tokens of
its group, which are a whole word, or adjacent words with one translation. Group 0 has no links.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray

from halfpint.data.alignment import Indices
from halfpint.data.dataset import EncodedCorpus, Sentences
from halfpint.data.noise import starts_word
from halfpint.data.translation_table import TranslationTable, run_starts, sort_keys
from halfpint.formats.quantize import Floats
from halfpint.formats.vocabulary import Vocabulary

ITERATIONS, HMM_ITERATIONS = 6, 3  # The first are IBM Model 1's.
PAIRS_PER_PIECE = 20  # The table is learned from a sample of a larger corpus, at even intervals.
MAX_TOKENS = 256  # A pair with a longer side gets no links.
CHUNK_PAIRS = 10_000  # These are sorted by length, so that a batch has little padding.
BATCH_CELLS = 200_000  # A cell is one source token with one target token of the same pair.
CANDIDATES = 200  # The table keeps this many targets for each source piece.
MIN_COUNT = 1e-4  # A cell that gets less is left out of the table.
SMOOTHING = 0.5  # It is added to a piece's total count, or a rare piece would attract any token.
NULL_PROBABILITY = 0.1  # That a token translates nothing.
MIN_POSTERIOR = 0.5
MIN_STEM_CHARACTERS = 4

_PUNCTUATION = regex.compile(r"▁?[^\w▁]+|<0x[0-2].>|<0x[357][B-E]>|</s>")


class _Side(NamedTuple):
    """A `_Side` holds one language's sentences of a batch, as (pair, token)."""

    ids: Indices
    mask: NDArray[np.bool_]

    @classmethod
    def pad(cls, sentences: Sentences) -> Self:
        mask = np.arange(sentences.lengths.max()) < sentences.lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = sentences.ids
        return cls(ids, mask)


class _Pieces:
    """`_Pieces` holds what tells words apart in one language's token ids."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        pieces = vocabulary.pieces()
        self._is_punctuation = np.array([bool(_PUNCTUATION.fullmatch(piece)) for piece in pieces])
        self._starts_word = self._is_punctuation | list(map(starts_word, pieces))
        self.lengths = np.array([1 if p[0] == "<" else len(p) for p in pieces], dtype=np.float32)

    def word_starts(self, ids: Indices) -> NDArray[np.bool_]:
        """Return whether each token starts a word. A punctuation mark is a word of its own."""
        starts: NDArray[np.bool_] = self._starts_word[ids]
        starts[:, 1:] |= self._is_punctuation[ids[:, :-1]]
        return starts


class HmmAligner:
    """An `HmmAligner` learns from `corpus`, and aligns it. Its memory follows the vocabulary."""

    def __init__(self, corpus: EncodedCorpus, vocabulary: Vocabulary) -> None:
        self._corpus, self._vocab_size = corpus, len(vocabulary)
        self._pieces = _Pieces(vocabulary), _Pieces(vocabulary.target)

        size = min(len(corpus), PAIRS_PER_PIECE * len(vocabulary))
        sample = np.linspace(0, len(corpus), size, endpoint=False, dtype=np.int64)
        self._unigrams = self._estimate_unigrams(sample)
        self._set_counts(self._expected_counts(sample, _uniform_posteriors))
        for remaining in range(ITERATIONS - 1, 0, -1):
            posteriors = partial(self._posteriors, has_jumps=remaining <= HMM_ITERATIONS)
            self._set_counts(self._expected_counts(sample, posteriors))

    def groups(self) -> Iterator[NDArray[np.uint16]]:
        """Yield each token's alignment group, in the order of the corpus's ids, in chunks."""
        corpus = self._corpus
        for first in range(0, len(corpus), CHUNK_PAIRS):
            chunk = np.arange(first, min(first + CHUNK_PAIRS, len(corpus)))
            ends = (corpus.source_lengths[chunk] + corpus.target_lengths[chunk]).cumsum()
            starts, groups = np.append(0, ends), np.zeros(ends[-1], dtype=np.uint16)
            for pairs, source, target in self._batches(chunk):
                mask = np.hstack([source.mask, target.mask])
                offsets = starts[pairs - first, None] + mask.cumsum(axis=1) - 1
                groups[offsets[mask]] = np.hstack(self._group(source, target))[mask]
            yield groups

    def _estimate_unigrams(self, sample: Indices) -> Floats:
        """Return each piece's probability in the source language, and in the target language."""
        counts = np.ones((2, self._vocab_size), dtype=np.float32)
        for _, *sides in self._batches(sample):
            counts += [np.bincount(ids[mask], minlength=self._vocab_size) for ids, mask in sides]
        unigrams: Floats = counts / counts.sum(axis=1, keepdims=True)
        return unigrams

    def _set_counts(self, counts: TranslationTable) -> None:
        sides = counts.keys >> 16, counts.keys & 0xFFFF
        totals = [np.bincount(pieces, counts.values, self._vocab_size) for pieces in sides]
        self._counts, self._totals = counts, np.array(totals, dtype=np.float32) + SMOOTHING

    def _expected_counts(
        self, sample: Indices, posteriors: Callable[[_Side, _Side], tuple[Floats, Floats]]
    ) -> TranslationTable:
        """Run the E-step. A link counts by the geometric mean of its two posteriors."""
        counts = TranslationTable.empty()
        for chunk in np.split(sample, range(CHUNK_PAIRS, len(sample), CHUNK_PAIRS)):
            keys, values = [np.array([0])], [np.array([0.0])]
            for _, source, target in self._batches(chunk):
                forward, backward = posteriors(source, target)
                agreement = np.sqrt(forward * backward)
                keys.append(_cell_keys(source, target)[is_kept := agreement > MIN_COUNT])
                values.append(agreement[is_kept])
            cell_keys, order = sort_keys(np.concatenate(keys), np.arange(sum(map(len, keys))))
            starts = run_starts(cell_keys)
            sums = np.add.reduceat(np.concatenate(values)[order], starts)
            counts = counts.plus(TranslationTable(cell_keys[starts], sums))
            if len(counts.keys) > 2 * CANDIDATES * self._vocab_size:
                counts = counts.top_k(CANDIDATES)
        return counts

    def _posteriors(self, source: _Side, target: _Side, has_jumps: bool) -> tuple[Floats, Floats]:
        """Return each link's probability as (pair, source token, target token), by both models."""
        cell_keys = _cell_keys(source, target)
        keys, cells = sort_keys(cell_keys.ravel(), np.arange(cell_keys.size))
        starts, counts = run_starts(keys), np.empty(cell_keys.shape, dtype=np.float32)
        lengths = np.diff(starts, append=len(keys))
        counts.ravel()[cells] = self._counts.look_up(keys[starts]).repeat(lengths)

        def explain(side: int, states: _Side, observed: _Side, counts: Floats) -> Floats:
            translation = counts / self._totals[side][states.ids][:, :, None]
            null = self._unigrams[1 - side][observed.ids][:, None, :]
            emissions = translation + NULL_PROBABILITY / (1 - NULL_PROBABILITY) * null
            posteriors = _state_posteriors(emissions, states.mask, observed.mask, has_jumps)
            links: Floats = posteriors * translation / emissions
            return links

        backward = explain(1, target, source, counts.transpose(0, 2, 1)).transpose(0, 2, 1)
        return explain(0, source, target, counts), backward

    def _group(self, source: _Side, target: _Side) -> tuple[Indices, Indices]:
        """Return the alignment groups of a batch's source tokens, and of its target tokens."""
        forward, backward = self._posteriors(source, target, has_jumps=True)
        starts = self._pieces[0].word_starts(source.ids)
        # Two words join if one target token explains both, as `Fußballer` does `soccer player`.
        best = np.where(backward.max(axis=2) > MIN_POSTERIOR, backward.argmax(axis=2), -1)
        starts[:, 1:] &= (best[:, 1:] != best[:, :-1]) | (best[:, 1:] < 0)
        starts[:, 0] = True
        source_groups = starts.cumsum(axis=1)

        members = source_groups[:, None, :] == np.arange(source_groups.max() + 1)[:, None]
        by_group = members.astype(np.float32) @ forward

        # A short piece means little alone, so it follows its word. A long one may be of a compound.
        words = self._pieces[1].word_starts(target.ids).cumsum(axis=1)
        lengths = self._pieces[1].lengths[target.ids]
        weights = (words[:, None, :] == words[:, :, None]) * lengths[:, None, :]
        by_word = by_group @ _normalize(weights).transpose(0, 2, 1)
        by_group = np.where(lengths[:, None, :] < MIN_STEM_CHARACTERS, by_word, by_group)
        return source_groups, np.where(by_group.max(axis=1) > MIN_POSTERIOR, by_group.argmax(1), 0)

    def _batches(self, pairs: Indices) -> Iterator[tuple[Indices, _Side, _Side]]:
        """Yield batches of pairs of similar length, with their sources and their targets."""
        corpus = self._corpus
        lengths = np.maximum(corpus.source_lengths[pairs], corpus.target_lengths[pairs])
        order = lengths.argsort(kind="stable")[: np.count_nonzero(lengths <= MAX_TOKENS)]
        batch_of_pair = (lengths[order].astype(np.int64) ** 2).cumsum() // BATCH_CELLS
        for batch in filter(len, np.split(pairs[order], run_starts(batch_of_pair))):
            source, target = map(_Side.pad, corpus.read(batch))
            yield batch, source, target


def _cell_keys(source: _Side, target: _Side) -> Indices:
    return source.ids[:, :, None] << 16 | target.ids[:, None, :]


def _uniform_posteriors(source: _Side, target: _Side) -> tuple[Floats, Floats]:
    cells = (source.mask[:, :, None] & target.mask[:, None, :]).astype(np.float32)
    source_lengths = source.mask.sum(axis=1)[:, None, None]
    target_lengths = target.mask.sum(axis=1)[:, None, None]
    return cells / source_lengths, cells / target_lengths


def _state_posteriors(
    emissions: Floats, is_state: NDArray[np.bool_], is_step: NDArray[np.bool_], has_jumps: bool
) -> Floats:
    """Run forward-backward on (pair, state, step). Without jumps it is IBM Model 1."""
    # From here on the step is the first axis.
    emissions = np.ascontiguousarray(emissions.transpose(2, 0, 1)) * is_state
    posteriors, is_step = emissions.copy(), is_step.T[:, :, None]
    if has_jumps:
        jumps = _jump_weights(is_state.shape[1])
        start, jumps = jumps[0], jumps[1:]
        totals = is_state.astype(np.float32) @ jumps.T  # They make each state's jumps sum to 1.
        reached = start
        for step in range(len(emissions)):
            posteriors[step] = _normalize(reached * emissions[step])
            reached = (posteriors[step] / totals) @ jumps
        rest = np.ones_like(totals)
        for step in range(len(emissions) - 1, 0, -1):
            rest = np.where(is_step[step], _normalize(rest * emissions[step]) @ jumps.T / totals, 1)
            posteriors[step - 1] *= rest
    return (_normalize(posteriors) * is_step).transpose(1, 2, 0)


def _jump_weights(states: int) -> Floats:
    """Return the weight of each jump, as (from, to), with a first row for the sentence's start.

    The likeliest is to the next token. The tail is heavy, as a verb may cross a whole clause.
    """
    distances = np.abs(np.arange(states) - np.arange(states + 1)[:, None])
    weights: Floats = ((1.0 + distances) ** -2 + 0.002).astype(np.float32)
    return weights


def _normalize(weights: Floats) -> Floats:
    normalized: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return normalized
