"""Run one update: sum gradients over micro-batches and ranks, and step the optimizers."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from halfpint.training.backend import Backend
from halfpint.training.batching import BatchSampler, Indices
from halfpint.training.distributed import DistributedContext
from halfpint.training.state import TrainingState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn
from halfpint.utils.memory import is_out_of_memory

MAX_GRADIENT_NORM = 1.0
# Ranks on different CPUs round their optimizers' steps differently, and would drift apart.
BROADCAST_EVERY = 100


class StepResult(NamedTuple):
    """A `StepResult` describes one update, over all ranks."""

    loss: float  # Per target token.
    tokens: int
    gradient_norm: float  # Before clipping.


class NotFiniteError(Exception):
    """A value became NaN or infinite. The message names it, as in "the loss"."""


def require_finite(value: float, name: str) -> None:
    if not math.isfinite(value):
        raise NotFiniteError(name)


class MemoryFallback(NamedTuple):
    """A `MemoryFallback` is the last resort when a single pair does not fit into memory."""

    enable_gradient_checkpointing: Callable[[], bool]  # It returns whether that changed anything.
    remedy: str = ""  # For the error, if that is not enough.


NO_FALLBACK = MemoryFallback(lambda: False)


class _LoadedUpdate(NamedTuple):
    replicas: list[list[Any]]  # This rank's micro-batches, in the backend's form.
    tokens: int  # Over all ranks.
    dropout_seed: int


class TrainStep:
    """Apply updates to a model, with smaller micro-batches whenever memory runs out.

    A thread reads the micro-batches of the next two updates ahead of time.
    """

    def __init__(
        self,
        state: TrainingState,
        sampler: BatchSampler,
        backend: Backend[Any],
        ranks: DistributedContext,
        fallback: MemoryFallback = NO_FALLBACK,
    ) -> None:
        self._fallback = fallback
        self.state, self.sampler, self.backend, self.ranks = state, sampler, backend, ranks
        self._max_tokens = sampler.micro_batch_tokens  # Lowered when memory runs out.
        self._loader = ThreadPoolExecutor(1)
        self._prefetched: dict[int, Future[_LoadedUpdate]] = {}
        ranks.broadcast(state.model.parameters())  # A pretrained model may have random parts.

    def apply(self, update: int, learning_rate: float) -> StepResult:
        """Run an update. On a non-finite loss or gradient, raise before any weight changes."""
        while (computed := self._forward_backward(update)) is None:
            self._halve_micro_batches(update)
        rank_loss, tokens = computed
        # Loading starts only now. During the gradient it would hold up one replica, and so all.
        self._prefetched = {later: self._submit_load(later) for later in (update + 1, update + 2)}
        # Ranks meet only here. So one that runs out of memory can redo its part alone.
        self.ranks.all_reduce(self.backend.gradient)
        results = [self.ranks.all_reduce(rank_loss), self.backend.gradient_norm()]
        loss, norm = torch.stack(results).tolist()  # The update's one wait for a GPU.
        require_finite(loss, "the loss")
        require_finite(norm, "the gradient")
        self.backend.step(learning_rate, min(1, MAX_GRADIENT_NORM / (norm + 1e-6)))
        if update % BROADCAST_EVERY == 0:
            self.ranks.broadcast(self.state.model.parameters())
        return StepResult(loss, tokens, norm)

    def eval_loss(self, micro_batches: Sequence[Indices]) -> float:
        """Return the per-token loss in eval mode. Each rank takes some of the micro-batches."""
        rank_batches = micro_batches[self.ranks.rank :: self.ranks.world_size]
        batches = [self.backend.collate(self.sampler.read(pairs), 0) for pairs in rank_batches]
        loss = self.ranks.all_reduce(self.backend.summed_loss(batches)).item()
        return loss / self.sampler.target_tokens(micro_batches)

    def _forward_backward(self, update: int) -> tuple[Tensor, int] | None:
        """Return this rank's part of the loss and the update's tokens, or None if out of memory."""
        loaded = self._submit_load(update).result()
        try:
            return self.backend.forward_backward(*loaded), loaded.tokens
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            return None  # The traceback holds the tensors until this block ends, so retry outside.

    def _submit_load(self, update: int) -> Future[_LoadedUpdate]:
        return self._prefetched.get(update) or self._loader.submit(self._load, update)

    def _load(self, update: int) -> _LoadedUpdate:
        entropy = [self.sampler.seed, update, *([self.ranks.rank] if self.ranks.rank else [])]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        replicas = [
            [
                self.backend.collate(self.sampler.read(pairs, update), seed)
                for pairs in micro_batches
            ]
            for micro_batches in self._micro_batches(update)
        ]
        return _LoadedUpdate(
            replicas, self.sampler.target_tokens(self.sampler.buckets(update)), seed
        )

    def _micro_batches(self, update: int) -> list[list[Indices]]:
        """Return the micro-batches of each of this rank's replicas."""
        buckets = self.sampler.rank_buckets(update, self.ranks.rank, self.ranks.world_size)
        replicas, limits = self.backend.replicas, (self._max_tokens, self.backend.preferred_tokens)
        return [
            self.sampler.micro_batches([pairs[replica::replicas] for pairs in buckets], *limits)
            for replica in range(replicas)
        ]

    def _halve_micro_batches(self, update: int) -> None:
        """Limit micro-batches to half of the update's largest, or fall back if each is one pair."""
        micro_batches = list(chain.from_iterable(self._micro_batches(update)))
        shapes = [(len(pairs), self.sampler.longest_side(pairs)) for pairs in micro_batches]
        if all(pairs == 1 for pairs, _ in shapes):
            length = max(length for _, length in shapes)
            problem = f"out of memory at update {update}, with one pair of {length} tokens."
            if self._fallback.enable_gradient_checkpointing():
                warn(f"{problem} Going on with gradient checkpointing, which is slower.")
                return
            raise HalfpintError(
                f"{problem} Set max_sentence_tokens below {length}, or give the job more memory. "
                f"{self._fallback.remedy}".rstrip()
            )
        self._max_tokens = max(pairs // 2 * length for pairs, length in shapes)
        self._prefetched = {}
        warn(
            f"out of memory at update {update}. A micro-batch now holds {self._max_tokens:,} "
            "tokens, and an update as many as before. micro_batch_tokens sets that from the start."
        )
