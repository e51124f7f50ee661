"""One update: its passes, in as much memory and as many processes as there are, and its step."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from halfpint.training.batching import Batch, Batches
from halfpint.training.distributed import DistributedContext, together
from halfpint.training.loader import Loader
from halfpint.training.losses import Objective
from halfpint.training.state import TrainingState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

MAX_GRADIENT_NORM = 1.0


class StepResult(NamedTuple):
    loss: float
    tokens: int
    gradient_norm: float


class NotFiniteError(Exception):
    """Its text says what became NaN or infinite."""


def require_finite(value: float, what: str) -> None:
    if not math.isfinite(value):
        raise NotFiniteError(what)


class TrainStep:
    def __init__(
        self,
        state: TrainingState,
        batches: Batches,
        objective: Objective,
        *,
        device: torch.device,
        bf16: bool,
        ranks: DistributedContext,
    ) -> None:
        self.state, self.batches, self.ranks = state, batches, ranks
        self.device, self.bf16 = device, bf16
        self._loader = Loader(batches, device, ranks)
        self._loss: nn.Module = _Loss(state.model, objective)
        if ranks.count > 1:
            self._loss = DistributedDataParallel(self._loss, forward_sync_buffers=False)

    def apply(self, update: int, rate: float) -> StepResult:
        """If the loss or the gradient is not finite, the weights stay as they are."""
        while (done := self._passes_if_they_fit(update)) is None:
            self._shrink(update)
        own_loss, tokens = done
        if self.ranks.count > 1:
            with together():
                self._loss(None).backward()
        norm = nn.utils.clip_grad_norm_(self.state.model.parameters(), MAX_GRADIENT_NORM)
        outcome = StepResult(self.ranks.sum(own_loss).item(), tokens, norm.item())
        require_finite(outcome.loss, "the loss")
        require_finite(outcome.gradient_norm, "the gradient")
        for optimizer in self.state.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        return outcome

    @torch.no_grad()
    def mean_loss(self, batches: Iterable[Batch]) -> float:
        """With no dropout. Every rank gets that of all their batches."""
        self.state.model.eval()
        sums = torch.zeros(2, device=self.device)
        for batch in batches:
            sums += torch.stack([self._loss_of(batch), batch.target.mask.sum()])
        self.state.model.train()
        loss, tokens = self.ranks.sum(sums).tolist()
        return float(loss / tokens)

    def _passes_if_they_fit(self, update: int) -> tuple[Tensor, int] | None:
        entropy = [self.batches.seed, update, *([self.ranks.own] if self.ranks.own else [])]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        self.state.model.zero_grad()
        total = torch.zeros((), device=self.device)
        tokens, batches = self._loader.load(update)
        parallel = self._loss if isinstance(self._loss, DistributedDataParallel) else None
        try:
            with parallel.no_sync() if parallel else nullcontext():
                for self._current in batches:
                    share = self._loss_of(self._current) / tokens
                    # DistributedDataParallel takes the ranks' mean, and the sum is wanted.
                    torch.autograd.backward(share * self.ranks.count)
                    total += share.detach()
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            return None  # Only then does the error's traceback let go of the tensors.
        return total, tokens

    def _loss_of(self, batch: Batch) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            loss: Tensor = self._loss(batch.to(self.device))
        return loss

    def _shrink(self, update: int) -> None:
        rows = len(self._current.pairs)
        length = max(side.ids.shape[1] for side in (self._current.source, self._current.target))
        if rows == 1:
            raise HalfpintError(
                f"out of memory at update {update}, with one pair of {length} tokens. Set "
                f"max_sentence_tokens below {length}, or give the job more memory."
            )
        self._loader.pass_tokens = rows // 2 * length
        warn(
            f"out of memory at update {update}. A pass now takes {self._loader.pass_tokens:,} "
            "tokens, and an update as many as before. micro_batch_tokens sets that from the start."
        )


class _Loss(nn.Module):
    """Given no batch, it is a zero that touches every weight.

    That closing pass alone exchanges gradients. So ranks may differ in their number of passes, and
    one that runs out of memory can start its own again.
    """

    def __init__(self, model: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.model, self._objective = model, objective

    def forward(self, batch: Batch | None) -> Tensor:
        if batch is not None:
            return self._objective(batch)
        return 0 * torch.stack([parameter.sum() for parameter in self.parameters()]).sum()


def _is_out_of_memory(error: Exception) -> bool:
    on_cpu = "can't allocate memory" in str(error) or "bad_alloc" in str(error)
    return on_cpu or isinstance(error, MemoryError | torch.OutOfMemoryError)
