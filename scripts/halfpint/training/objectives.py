"""What training minimizes. An objective returns a batch's loss, summed over its tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from halfpint.model.transformer import Transformer
from halfpint.training.batches import Batch

Objective = Callable[[Transformer, Batch], Tensor]

CHUNK_TOKENS = {"cpu": 256, "cuda": 4_096}
TINY = torch.finfo(torch.float32).tiny


@dataclass(frozen=True)
class CrossEntropy:
    label_smoothing: float

    def __call__(self, model: Transformer, batch: Batch) -> Tensor:
        states, weight = model.embedding.operands(model(batch.source, batch.target))
        targets = batch.target.ids[batch.target.mask]
        loss: Tensor = _OutputLoss.apply(  # type: ignore[no-untyped-call]
            states, weight, model.embedding.bias, targets, self.label_smoothing
        )
        return loss


class _OutputLoss(torch.autograd.Function):
    """The output layer and the smoothed cross-entropy, with the gradient written out.

    A batch's logits are by far its largest tensor. Here only a chunk of them exists at a time,
    and it turns into its own gradient while it is still in the cache.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
    ) -> Tensor:
        loss = torch.zeros((), device=states.device)
        state_gradients = []
        weight_gradient, bias_gradient = torch.zeros_like(weight), torch.zeros_like(bias)
        size = CHUNK_TOKENS[states.device.type]
        for chunk, wanted in zip(states.split(size), targets[:, None].split(size), strict=True):
            logits = (chunk @ weight.T).float().add_(bias)
            right, mean = logits.gather(1, wanted), logits.mean(dim=1, keepdim=True)
            gradient = torch.softmax(logits, dim=1, out=logits)
            normalizer = right - gradient.gather(1, wanted).clamp(min=TINY).log()
            loss += (normalizer - right.lerp(mean, smoothing)).sum()
            gradient.sub_(smoothing / len(weight))
            gradient.scatter_(1, wanted, gradient.gather(1, wanted) - (1 - smoothing))
            state_gradients.append(gradient @ weight)
            weight_gradient += gradient.T @ chunk
            bias_gradient += gradient.sum(dim=0)
        ctx.save_for_backward(
            torch.cat(state_gradients).to(states.dtype), weight_gradient, bias_gradient
        )
        return loss

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * factor for gradient in ctx.saved_tensors), None, None
