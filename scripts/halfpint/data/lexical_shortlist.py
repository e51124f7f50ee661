"""Build a lexical shortlist from encoded pairs, using IBM Model 1 over tokens.

The corpus is streamed in chunks, and each source piece keeps only its top candidates, so time is
linear in the corpus, and memory depends only on the vocabulary.
"""

from collections.abc import Iterator

import numpy as np

from halfpint.data.alignment import Indices, cell_positions
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.translation_table import (
    PROBABILITY_FLOOR,
    TranslationTable,
    run_starts,
    sort_keys,
)
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import EOS

EM_ITERATIONS = 4
PAIRS_PER_PIECE = 100  # A larger corpus is sampled at even intervals.
MAX_TOKENS = 256  # Longer sentences are truncated.
CHUNK_CELLS = 2_000_000  # A cell is one source token with one target token of the same pair.
SPARE_CANDIDATES = 100  # Pruning keeps this many more than `best`, as later chunks reorder them.


def build_shortlist(corpus: EncodedCorpus, vocab_size: int, frequent: int, best: int) -> Shortlist:
    """Return each source piece's `best` likeliest targets, plus the `frequent` commonest ones."""
    candidate_count = best + SPARE_CANDIDATES
    sample_size = PAIRS_PER_PIECE * vocab_size
    probabilities = empty = TranslationTable.empty()
    for _ in range(EM_ITERATIONS):
        counts, occurrences = empty, np.zeros(vocab_size)
        totals = np.full(vocab_size, PROBABILITY_FLOOR)
        for sources, targets, source_positions, target_positions in _chunks(corpus, sample_size):
            keys = sources[source_positions] << 16 | targets[target_positions]
            expected = _expected_counts(keys, target_positions, probabilities)
            counts = counts.plus(expected)
            totals += np.bincount(expected.keys >> 16, expected.values, vocab_size)
            occurrences += np.bincount(targets, minlength=vocab_size)
            if len(counts.keys) > 2 * candidate_count * vocab_size:
                counts = counts.top_k(candidate_count)
        probabilities = TranslationTable(counts.keys, counts.values / totals[counts.keys >> 16])

    # Every source ends in EOS, so the candidates of EOS are always allowed. Allowing the lowest
    # ids instead would not work: those are bytes and placeholders, not common pieces.
    common = np.argsort(-occurrences, kind="stable")[:frequent]
    keys = np.concatenate([probabilities.top_k(best).keys, EOS << 16 | common])
    return Shortlist.from_pairs(keys >> 16, keys & 0xFFFF, vocab_size)


def _expected_counts(
    keys: Indices, positions: Indices, probabilities: TranslationTable
) -> TranslationTable:
    """Run the E-step: divide each target token among its cells, by their probabilities."""
    keys, positions = sort_keys(keys, positions)
    starts = run_starts(keys)
    scores = probabilities.look_up(keys[starts]).repeat(np.diff(starts, append=len(keys)))
    posteriors = scores / np.bincount(positions, scores)[positions]
    return TranslationTable(keys[starts], np.add.reduceat(posteriors, starts))


def _chunks(corpus: EncodedCorpus, limit: int) -> Iterator[tuple[Indices, ...]]:
    """Sample `limit` pairs, and yield each chunk's source ids, target ids and `cell_positions`."""
    pairs = np.linspace(0, len(corpus), min(len(corpus), limit), endpoint=False, dtype=np.int64)
    source_lengths = corpus.source_lengths[pairs].clip(max=MAX_TOKENS).astype(np.int64)
    target_lengths = corpus.target_lengths[pairs].clip(max=MAX_TOKENS).astype(np.int64)
    chunk_of_pair = (source_lengths * target_lengths).cumsum() // CHUNK_CELLS
    for chunk in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(chunk_of_pair)) + 1):
        sources, targets = (
            np.concatenate([side(pair)[:MAX_TOKENS] for pair in pairs[chunk]], dtype=np.int64)
            for side in (corpus.source, corpus.target)
        )
        yield sources, targets, *cell_positions(source_lengths[chunk], target_lengths[chunk])
