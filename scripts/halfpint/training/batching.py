"""Choose and load each update's sentence pairs, from the seed and the update's number alone."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from halfpint.config.defaults import Recipe
from halfpint.data.dataset import EncodedCorpus
from halfpint.models.transformer import PaddedBatch
from halfpint.training.distributed import DistributedContext
from halfpint.utils.errors import HalfpintError

# A larger update is made of several buckets, so that its sentences do not all have one length.
MAX_BUCKET_TOKENS = 8_192
SOURCE_LENGTH_JITTER = 4.0
CPU = torch.device("cpu")

Indices = NDArray[np.int64]


class Batch(NamedTuple):
    """A `Batch` holds the padded token ids of one micro-batch."""

    source: PaddedBatch
    target: PaddedBatch
    indices: Indices  # The pairs' positions in the corpus.

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        source, target = (PaddedBatch(*map(function, side)) for side in (self.source, self.target))
        return Batch(source, target, self.indices)


class BatchSampler:
    """Cut the corpus into buckets of pairs of similar length, and shuffle them for each epoch."""

    def __init__(self, corpus: EncodedCorpus, recipe: Recipe, seed: int) -> None:
        self._corpus, self.seed = corpus, seed
        self.micro_batch_tokens = recipe.micro_batch_tokens
        self._pair_lengths = np.maximum(corpus.source_lengths, corpus.target_lengths)
        self._usable = np.flatnonzero(self._pair_lengths <= recipe.max_sentence_tokens)
        self.overlong_pairs = len(corpus) - len(self._usable)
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

    def target_tokens(self, update: int) -> int:
        """Return the number of target tokens in an update, over all ranks."""
        return int(self._corpus.target_lengths[np.concatenate(self.buckets(update))].sum())

    def micro_batches(self, update: int, limit: int, ranks: DistributedContext) -> Iterator[Batch]:
        """Yield this rank's micro-batches: at most `limit` padded tokens a side, or one pair."""
        for bucket in self.buckets(update):
            if not len(shard := bucket[ranks.rank :: ranks.world_size]):
                continue
            max_pairs = max(1, limit // int(self._pair_lengths[shard].max()))
            for indices in np.array_split(shard, math.ceil(len(shard) / max_pairs)):
                source = PaddedBatch.from_ids(
                    [self._corpus.source(index) for index in indices], CPU
                )
                target = PaddedBatch.from_ids(
                    [self._corpus.target(index) for index in indices], CPU
                )
                yield Batch(source, target, indices)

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


class PrefetchingLoader:
    """Read and pad the next update's micro-batches on a thread, while this update computes."""

    def __init__(
        self, sampler: BatchSampler, device: torch.device, ranks: DistributedContext
    ) -> None:
        self.micro_batch_tokens = sampler.micro_batch_tokens  # Lowered when memory runs out.
        self._sampler, self._device, self._ranks = sampler, device, ranks
        self._thread = ThreadPoolExecutor(1)
        self._prefetched: dict[tuple[int, int], Future[tuple[int, list[Batch]]]] = {}

    def load(self, update: int) -> tuple[int, list[Batch]]:
        """Return the update's target token count over all ranks, and this rank's micro-batches."""
        key, next_key = (update, self.micro_batch_tokens), (update + 1, self.micro_batch_tokens)
        future = self._prefetched.get(key) or self._thread.submit(self._read, *key)
        self._prefetched = {next_key: self._thread.submit(self._read, *next_key)}
        return future.result()

    def _read(self, update: int, micro_batch_tokens: int) -> tuple[int, list[Batch]]:
        batches = list(self._sampler.micro_batches(update, micro_batch_tokens, self._ranks))
        if self._device.type == "cuda":
            with torch.cuda.device(self._device):  # A new thread would pin through the first GPU.
                batches = [batch.map_tensors(Tensor.pin_memory) for batch in batches]
        return self._sampler.target_tokens(update), batches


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
