"""Compute the training loss: label-smoothed cross-entropy, and word-level distillation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from halfpint.models.transformer import Transformer
from halfpint.training.batching import Batch

LossFunction = Callable[[Batch], Tensor]  # It returns the loss summed over the target tokens.
# For a chunk of tokens: the teacher's probabilities, and their weight in each token's target.
SoftTargets = tuple[Tensor, Tensor]

CHUNK_TOKENS = {"cpu": 256, "cuda": 4_096}
MIN_PROBABILITY = torch.finfo(torch.float32).tiny


@dataclass(frozen=True)
class WordLevelDistillation:
    """Get soft targets from a frozen teacher that has the student's vocabulary."""

    teacher: Transformer
    weight: float
    skipped: NDArray[np.bool_]  # True for augmented pairs, if the teacher never saw such text.

    def soft_targets(self, batch: Batch) -> Iterator[SoftTargets]:
        """Yield the soft targets of each chunk of target tokens. Skipped pairs get weight 0."""
        mask = batch.target.mask
        distilled = torch.from_numpy(~self.skipped[batch.indices]).to(mask.device)
        weights = self.weight * distilled[:, None].expand_as(mask)[mask][:, None]
        states, size = self.teacher(batch.source, batch.target), CHUNK_TOKENS[mask.device.type]
        for chunk, weight in zip(states.split(size), weights.split(size), strict=True):
            yield self.teacher.embedding(chunk).float().softmax(dim=1), weight


@dataclass(frozen=True)
class CrossEntropy:
    """Sum a batch's loss against the smoothed labels, blended with any teacher's soft targets."""

    model: Transformer
    label_smoothing: float
    distillation: WordLevelDistillation | None = None

    def __call__(self, batch: Batch) -> Tensor:
        output_layer = self.model.embedding
        states, weight = output_layer.gemm_inputs(self.model(batch.source, batch.target))
        labels = batch.target.ids[batch.target.mask]
        soft_targets = self.distillation.soft_targets(batch) if self.distillation else None
        loss: Tensor = _FusedLinearCrossEntropy.apply(  # type: ignore[no-untyped-call]
            states, weight, output_layer.bias, labels, self.label_smoothing, soft_targets
        )
        return loss


class _FusedLinearCrossEntropy(torch.autograd.Function):
    """Compute the output layer, the cross-entropy and their gradients in the forward pass.

    A batch's logits are by far its largest tensor. Here only one chunk of them exists at a time,
    and its gradient overwrites it while it is still in the cache.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        smoothing: float,
        soft_targets: Iterator[SoftTargets] | None,
    ) -> Tensor:
        loss = torch.zeros((), device=states.device)
        state_grads, weight_grad, bias_grad = [], torch.zeros_like(weight), torch.zeros_like(bias)
        size = CHUNK_TOKENS[states.device.type]
        for chunk, label_ids in zip(states.split(size), labels[:, None].split(size), strict=True):
            logits = (chunk @ weight.T).float().add_(bias)
            soft_chunk = next(soft_targets) if soft_targets else None
            chunk_loss, logits_grad = _loss_and_gradient(logits, label_ids, smoothing, soft_chunk)
            loss += chunk_loss
            state_grads.append(logits_grad @ weight)
            weight_grad += logits_grad.T @ chunk
            bias_grad += logits_grad.sum(dim=0)
        ctx.save_for_backward(torch.cat(state_grads).to(states.dtype), weight_grad, bias_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor | None, ...]:
        return *(grad * loss_grad for grad in ctx.saved_tensors), None, None, None


def _loss_and_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, soft_targets: SoftTargets | None
) -> tuple[Tensor, Tensor]:
    """Return the summed cross-entropy and its gradient, which overwrites `logits`.

    The loss is the logits' logsumexp minus their expectation under the target distribution. The
    gradient is the softmax minus that distribution.
    """
    label_logit = logits.gather(1, labels)
    expected_logit = label_logit.lerp(logits.mean(dim=1, keepdim=True), smoothing)
    label_weight: Tensor | float = 1.0
    if soft_targets:
        teacher_probabilities, teacher_weight = soft_targets
        teacher_logit = (teacher_probabilities * logits).sum(dim=1, keepdim=True)
        expected_logit = expected_logit.lerp(teacher_logit, teacher_weight)
        label_weight = 1 - teacher_weight

    gradient = torch.softmax(logits, dim=1, out=logits)
    logsumexp = label_logit - gradient.gather(1, labels).clamp(min=MIN_PROBABILITY).log()
    gradient.sub_(label_weight * smoothing / logits.shape[1])
    gradient.scatter_(1, labels, gradient.gather(1, labels) - label_weight * (1 - smoothing))
    if soft_targets:
        gradient.addcmul_(teacher_probabilities, teacher_weight, value=-1)
    return (logsumexp - expected_logit).sum(), gradient
