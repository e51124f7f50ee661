"""Which pairs each update trains on: a function of the seed and the update's number alone."""

import math
from collections.abc import Callable, Iterator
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

# A larger update is made of several groups, so that its sentences do not all have one length.
MAX_GROUP_TOKENS = 8_192
SOURCE_LENGTH_JITTER = 4.0
CPU = torch.device("cpu")

Indices = NDArray[np.int64]


class Batch(NamedTuple):
    source: PaddedBatch
    target: PaddedBatch
    pairs: Indices  # Their numbers in the corpus.

    def pinned(self) -> "Batch":
        return self._with_each(Tensor.pin_memory)

    def to(self, device: torch.device) -> "Batch":
        return self._with_each(lambda tensor: tensor.to(device, non_blocking=True))

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        source, target = (PaddedBatch(*map(change, side)) for side in (self.source, self.target))
        return Batch(source, target, self.pairs)


class Batches:
    """Each epoch cuts the corpus into groups of like length, and deals them in random order."""

    def __init__(self, corpus: EncodedCorpus, recipe: Recipe, seed: int) -> None:
        self._corpus = corpus
        self.seed = seed
        self.micro_batch_tokens = recipe.micro_batch_tokens
        self._longer_side = np.maximum(corpus.source_lengths, corpus.target_lengths)
        self._usable = np.flatnonzero(self._longer_side <= recipe.max_sentence_tokens)
        self.too_long = len(corpus) - len(self._usable)
        self._check_budgets(recipe)

        self._groups_per_update = math.ceil(recipe.batch_tokens / MAX_GROUP_TOKENS)
        # Every epoch sorts by target length first, so the cuts fall at the same places.
        lengths = np.sort(corpus.target_lengths[self._usable])
        self._cuts = _cuts(lengths, recipe.batch_tokens // self._groups_per_update)
        self.updates_per_epoch = (len(self._cuts) + 1) / self._groups_per_update
        self._dealt: dict[int, list[Indices]] = {}  # The epoch that was last asked for.

    def pairs(self, update: int) -> list[Indices]:
        """The groups of an update, counted from 1."""
        first = (update - 1) * self._groups_per_update
        return [self._group(number) for number in range(first, first + self._groups_per_update)]

    def target_tokens(self, update: int) -> int:
        return sum(int(self._corpus.target_lengths[group].sum()) for group in self.pairs(update))

    def micro_batches(self, update: int, tokens: int, ranks: DistributedContext) -> Iterator[Batch]:
        """This rank's slice of each group, in passes of at most `tokens`, or of one pair."""
        for group in self.pairs(update):
            if not len(own := group[ranks.own :: ranks.count]):
                continue
            rows = max(1, tokens // int(self._longer_side[own].max()))
            for part in np.array_split(own, math.ceil(len(own) / rows)):
                yield Batch(
                    PaddedBatch.of([self._corpus.source(pair) for pair in part], CPU),
                    PaddedBatch.of([self._corpus.target(pair) for pair in part], CPU),
                    part,
                )

    def _group(self, number: int) -> Indices:
        epoch, index = divmod(number, len(self._cuts) + 1)
        groups = self._dealt.get(epoch) or self._deal(epoch)
        self._dealt = {epoch: groups}
        return groups[index]

    def _deal(self, epoch: int) -> list[Indices]:
        random = np.random.default_rng([self.seed, epoch])
        jitter = random.uniform(0, SOURCE_LENGTH_JITTER, len(self._usable))
        sources = self._corpus.source_lengths[self._usable] + jitter
        order = np.lexsort((sources, self._corpus.target_lengths[self._usable]))
        groups = np.split(self._usable[order], self._cuts)
        return [groups[index] for index in random.permutation(len(groups))]

    def _check_budgets(self, recipe: Recipe) -> None:
        if not len(self._usable):
            raise HalfpintError(
                f"every pair is longer than max_sentence_tokens ({recipe.max_sentence_tokens}). "
                "Raise it, or give one sentence a line."
            )
        longest = int(self._longer_side[self._usable].max())
        for key in ("batch_tokens", "micro_batch_tokens"):
            if getattr(recipe, key) < longest:
                raise HalfpintError(
                    f"{key} is {getattr(recipe, key)}, but it counts tokens, and the longest "
                    f"sentence has {longest}. Raise it, or lower max_sentence_tokens."
                )


def _cuts(lengths: NDArray[np.int32], budget: int) -> list[int]:
    """Where to cut so that no group has more than `budget` tokens."""
    ends = lengths.cumsum(dtype=np.int64)
    cuts, used = [], 0
    while (cut := int(np.searchsorted(ends, used + budget, side="right"))) < len(ends):
        cuts.append(cut)
        used = int(ends[cut - 1])
    return cuts
