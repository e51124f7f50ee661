"""Choose each update's sentence pairs, from the seed and the update's number alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.config.defaults import Recipe
from halfpint.data.dataset import Corpus, Ids, Sentences
from halfpint.formats.quantize import Floats
from halfpint.training.schedule import scheduled_glancing
from halfpint.utils.errors import HalfpintError

# A larger update is made of several buckets, so that its sentences do not all have one length.
MAX_BUCKET_TOKENS = 8_192
SOURCE_LENGTH_JITTER = 4.0

Indices = NDArray[np.int64]  # Of pairs in the corpus.
NO_GROUPS = np.empty(0, dtype=np.uint16)


class MicroBatch(NamedTuple):
    """A `MicroBatch` holds the pairs of one forward and backward pass, with no padding."""

    source: Sentences
    target: Sentences
    pairs: Indices
    teacher_weights: Floats  # For each target token, under word-level distillation. Else empty.
    glancing: float = 0  # For a DAG: how many pieces are revealed for each that it gets wrong.
    # Each token's alignment group, under guided alignment. Else they are empty.
    source_groups: Ids = NO_GROUPS
    target_groups: Ids = NO_GROUPS


class BatchSampler:
    """Cut the corpus into buckets of pairs of similar length, and shuffle them for each epoch.

    `teacher_weights` is the weight of a teacher's distribution in each pair's loss. With a DAG's
    `upsample`, pairs whose target is longer than their graph are left out.
    """

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        seed: int,
        teacher_weights: Floats | None = None,
        upsample: int = 0,
        alignment: Corpus | None = None,
    ) -> None:
        self._alignment = alignment
        self._corpus, self.seed, self._teacher_weights = corpus, seed, teacher_weights
        self.micro_batch_tokens = recipe.micro_batch_tokens
        self._pair_lengths = np.maximum(corpus.source_lengths, corpus.target_lengths)
        self._recipe, self.total_pairs = recipe, len(corpus)
        is_usable = self._pair_lengths <= recipe.max_sentence_tokens
        self.overlong_pairs = len(corpus) - int(is_usable.sum())
        self.targets_longer_than_graph = 0
        if upsample:
            is_usable &= _fit_their_graphs(corpus, upsample)
            self.targets_longer_than_graph = (
                len(corpus) - self.overlong_pairs - int(is_usable.sum())
            )
        self._usable = np.flatnonzero(is_usable)
        _check_token_budgets(self._pair_lengths[self._usable], recipe)

        self._buckets_per_update = math.ceil(recipe.batch_tokens / MAX_BUCKET_TOKENS)
        # Every epoch sorts by target length first, so all epochs share their split points.
        lengths = np.sort(corpus.target_lengths[self._usable])
        self._splits = _split_points(lengths, recipe.batch_tokens // self._buckets_per_update)
        self.updates_per_epoch = (len(self._splits) + 1) / self._buckets_per_update
        self._epoch_cache: dict[int, list[Indices]] = {}  # Only the most recently used epoch.

    def buckets(self, update: int) -> list[Indices]:
        """Return the corpus indices in each of an update's buckets. Updates count from 1."""
        end = update * self._buckets_per_update
        return [self._bucket(number) for number in range(end - self._buckets_per_update, end)]

    def rank_buckets(self, update: int, rank: int, world_size: int) -> list[Indices]:
        """Return a rank's equal part of an update, in as few pieces of buckets as possible."""
        buckets, pieces = self.buckets(update), []
        # Each bucket has `world_size` interleaved slices, and a rank takes `len(buckets)` in a row.
        for number, pairs in enumerate(buckets):
            slices = number * world_size + np.arange(len(pairs)) % world_size
            pieces.append(pairs[slices // len(buckets) == rank])
        return pieces

    def micro_batches(
        self, buckets: Sequence[Indices], max_tokens: int, preferred_tokens: int | None = None
    ) -> list[Indices]:
        """Cut buckets into micro-batches of at most `max_tokens` a side with padding, or one pair.

        They also have about `preferred_tokens` at most, not counting padding.
        """
        micro_batches = []
        for pairs in filter(len, buckets):
            count = math.ceil(len(pairs) / max(1, max_tokens // self.longest_side(pairs)))
            if preferred_tokens:
                count = max(count, math.ceil(self.target_tokens([pairs]) / preferred_tokens))
            micro_batches += np.array_split(pairs, min(count, len(pairs)))
        return micro_batches

    def read(self, pairs: Indices, update: int = 0) -> MicroBatch:
        """Return these pairs. A denoising corpus gives them other noise in each update."""
        source, target = self._corpus.read(pairs, self.seed << 32 | update)
        teacher_weights = np.empty(0, dtype=np.float32)
        if self._teacher_weights is not None:
            teacher_weights = self._teacher_weights[pairs].repeat(target.lengths)
        glancing = scheduled_glancing(self._recipe, update)
        groups = [side.ids for side in self._alignment.read(pairs)] if self._alignment else []
        return MicroBatch(source, target, pairs, teacher_weights, glancing, *groups)

    def target_tokens(self, buckets: Sequence[Indices]) -> int:
        return int(self._corpus.target_lengths[np.concatenate(buckets)].sum())

    def longest_side(self, pairs: Indices) -> int:
        return int(self._pair_lengths[pairs].max())

    def _bucket(self, number: int) -> Indices:
        epoch, index = divmod(number, len(self._splits) + 1)
        buckets = self._epoch_cache.get(epoch) or self._shuffled_buckets(epoch)
        self._epoch_cache = {epoch: buckets}
        return buckets[index]

    def _shuffled_buckets(self, epoch: int) -> list[Indices]:
        """Sort by target length and jittered source length, cut into buckets, and shuffle those."""
        random = np.random.default_rng([self.seed, epoch])
        jitter = random.uniform(0, SOURCE_LENGTH_JITTER, len(self._usable))
        source_lengths = self._corpus.source_lengths[self._usable] + jitter
        order = np.lexsort((source_lengths, self._corpus.target_lengths[self._usable]))
        buckets = np.split(self._usable[order], self._splits)
        return [buckets[index] for index in random.permutation(len(buckets))]


def _fit_their_graphs(corpus: Corpus, upsample: int) -> NDArray[np.bool_]:
    """Return whether each target has an inner vertex for every piece. Raise if none has."""
    fits: NDArray[np.bool_] = corpus.target_lengths - 1 <= upsample * corpus.source_lengths
    if not fits.any():
        raise HalfpintError(
            f"every target has over {upsample} times its source's tokens, so none fits into its "
            "graph. Raise model.upsample, or train a transformer."
        )
    return fits


def _check_token_budgets(pair_lengths: NDArray[np.int32], recipe: Recipe) -> None:
    """Raise if no pair is usable, or if the longest does not fit into a batch or micro-batch."""
    if not len(pair_lengths):
        raise HalfpintError(
            f"every pair is longer than max_sentence_tokens ({recipe.max_sentence_tokens}). "
            "Raise it, or give one sentence a line."
        )
    longest = int(pair_lengths.max())
    for key in ("batch_tokens", "micro_batch_tokens"):
        if getattr(recipe, key) < longest:
            raise HalfpintError(
                f"{key} is {getattr(recipe, key)}, but it counts tokens, and the longest "
                f"sentence has {longest}. Raise it, or lower max_sentence_tokens."
            )


def _split_points(lengths: NDArray[np.int32], max_tokens: int) -> list[int]:
    """Return the indices at which to split `lengths`, so that no part sums to over `max_tokens`."""
    ends = lengths.cumsum(dtype=np.int64)
    splits, used = [], 0
    while (split := int(np.searchsorted(ends, used + max_tokens, side="right"))) < len(ends):
        splits.append(split)
        used = int(ends[split - 1])
    return splits
