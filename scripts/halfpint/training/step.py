"""Run one update: accumulate gradients over micro-batches and ranks, and step the optimizers."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from halfpint.training.batching import Batch, BatchSampler, PrefetchingLoader
from halfpint.training.distributed import DistributedContext, explain_lost_rank
from halfpint.training.losses import LossFunction
from halfpint.training.state import TrainingState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

MAX_GRADIENT_NORM = 1.0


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


class TrainStep:
    """Apply updates to a model, with smaller micro-batches whenever memory runs out."""

    def __init__(
        self,
        state: TrainingState,
        sampler: BatchSampler,
        loss_function: LossFunction,
        *,
        device: torch.device,
        bf16: bool,
        ranks: DistributedContext,
    ) -> None:
        self.state, self.sampler, self.ranks = state, sampler, ranks
        self.device, self.bf16 = device, bf16
        self._loader = PrefetchingLoader(sampler, device, ranks)
        self._module: nn.Module = _ModelWithLoss(state.model, loss_function)
        if ranks.world_size > 1:
            self._module = DistributedDataParallel(self._module, forward_sync_buffers=False)

    def apply(self, update: int, learning_rate: float) -> StepResult:
        """Run an update. On a non-finite loss or gradient, raise before any weight changes."""
        while (accumulated := self._accumulate_gradients(update)) is None:
            self._halve_micro_batches(update)
        rank_loss, tokens = accumulated
        if self.ranks.world_size > 1:
            with explain_lost_rank():
                self._module(None).backward()  # All-reduces the gradients.
        norm = nn.utils.clip_grad_norm_(self.state.model.parameters(), MAX_GRADIENT_NORM)
        result = StepResult(self.ranks.all_reduce(rank_loss).item(), tokens, norm.item())
        require_finite(result.loss, "the loss")
        require_finite(result.gradient_norm, "the gradient")
        for optimizer in self.state.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
        return result

    @torch.no_grad()
    def eval_loss(self, batches: Iterable[Batch]) -> float:
        """Return the per-token loss in eval mode, all-reduced over ranks."""
        self.state.model.eval()
        sums = torch.zeros(2, device=self.device)
        for batch in batches:
            sums += torch.stack([self._summed_loss(batch), batch.target.mask.sum()])
        self.state.model.train()
        loss, tokens = self.ranks.all_reduce(sums).tolist()
        return float(loss / tokens)

    def _accumulate_gradients(self, update: int) -> tuple[Tensor, int] | None:
        """Return this rank's part of the loss and the update's tokens, or None if out of memory."""
        entropy = [self.sampler.seed, update, *([self.ranks.rank] if self.ranks.rank else [])]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))  # For dropout.
        self.state.model.zero_grad()
        rank_loss = torch.zeros((), device=self.device)
        tokens, batches = self._loader.load(update)
        ddp = self._module if isinstance(self._module, DistributedDataParallel) else None
        try:
            with ddp.no_sync() if ddp else nullcontext():
                for self._last_batch in batches:
                    loss = self._summed_loss(self._last_batch) / tokens
                    # DistributedDataParallel averages over ranks, but the sum is needed.
                    torch.autograd.backward(loss * self.ranks.world_size)
                    rank_loss += loss.detach()
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            return None  # The traceback holds the tensors until this block ends, so retry outside.
        return rank_loss, tokens

    def _summed_loss(self, batch: Batch) -> Tensor:
        batch = batch.map_tensors(lambda tensor: tensor.to(self.device, non_blocking=True))
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            loss: Tensor = self._module(batch)
        return loss

    def _halve_micro_batches(self, update: int) -> None:
        """Limit micro-batches to half of the one that ran out of memory. Raise if it had 1 pair."""
        batch = self._last_batch
        length = max(batch.source.ids.shape[1], batch.target.ids.shape[1])
        if len(batch.indices) == 1:
            raise HalfpintError(
                f"out of memory at update {update}, with one pair of {length} tokens. Set "
                f"max_sentence_tokens below {length}, or give the job more memory."
            )
        self._loader.micro_batch_tokens = limit = len(batch.indices) // 2 * length
        warn(
            f"out of memory at update {update}. A micro-batch now holds {limit:,} tokens, and an "
            "update as many as before. micro_batch_tokens sets that from the start."
        )


class _ModelWithLoss(nn.Module):
    """Return a batch's loss or, for no batch, a zero that depends on every weight.

    Only the backward pass of that zero all-reduces the gradients. So ranks may differ in their
    number of micro-batches, and a rank that runs out of memory can redo its part alone.
    """

    def __init__(self, model: nn.Module, loss_function: LossFunction) -> None:
        super().__init__()
        self.model, self._loss_function = model, loss_function

    def forward(self, batch: Batch | None) -> Tensor:
        if batch is not None:
            return self._loss_function(batch)
        return 0 * torch.stack([parameter.sum() for parameter in self.parameters()]).sum()


def _is_out_of_memory(error: Exception) -> bool:
    on_cpu = "can't allocate memory" in str(error) or "bad_alloc" in str(error)
    return on_cpu or isinstance(error, MemoryError | torch.OutOfMemoryError)
