"""Compute the training loss: cross-entropy, word-level distillation, R-Drop, guided alignment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from halfpint.config.defaults import Recipe
from halfpint.models.transformer import PaddedBatch, Transformer

CPU_CHUNK_TOKENS, GPU_CHUNK_TOKENS = 256, 4_096
MIN_PROBABILITY = torch.finfo(torch.float32).tiny
ALIGNMENT_EPSILON = 1e-6


class Batch(NamedTuple):
    """A `Batch` is a `MicroBatch` in padded tensors."""

    source: PaddedBatch
    target: PaddedBatch
    teacher_weights: Tensor = torch.empty(0)
    glancing: float = 0
    source_groups: Tensor = torch.empty(0)
    target_groups: Tensor = torch.empty(0)

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        source, target = (PaddedBatch(*map(function, side)) for side in (self.source, self.target))
        groups = map(function, (self.source_groups, self.target_groups))
        return Batch(source, target, function(self.teacher_weights), self.glancing, *groups)


LossFunction = Callable[[Batch], Tensor]  # It returns the loss summed over the target tokens.
# For a chunk of tokens: the teacher's probabilities, and their weight in each token's target.
SoftTargets = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class CrossEntropy:
    """Sum a batch's loss against the smoothed labels, blended with any teacher's distribution."""

    model: Transformer
    label_smoothing: float
    teacher: Transformer | None = None  # Frozen, and with the student's vocabulary.
    r_drop: float = 0.0
    guided_alignment: float = 0.0

    @classmethod
    def for_recipe(cls, model: Transformer, recipe: Recipe, teacher: Transformer | None) -> Self:
        return cls(
            model, recipe.label_smoothing, teacher, recipe.r_drop or 0, recipe.guided_alignment or 0
        )

    def __call__(self, batch: Batch) -> Tensor:
        """Return the loss. With R-Drop it is half of the paper's, to stay comparable per token."""
        states, loss = self._run_pass(batch)
        if not (self.r_drop and self.model.training):
            return loss
        twin_states, twin_loss = self._run_pass(batch)
        divergences = (
            checkpoint(self._symmetric_kl, *chunks, use_reentrant=False, preserve_rng_state=False)
            for chunks in zip(_chunks(states), _chunks(twin_states), strict=True)
        )
        return (loss + twin_loss) / 2 + self.r_drop / 4 * torch.stack(list(divergences)).sum()

    def _run_pass(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the decoder's states, and the loss of one forward pass."""
        if not (self.guided_alignment and self.model.training):
            states = self.model(batch.source, batch.target)
            return states, self._cross_entropy(states, batch)
        states, alignment = self.model.forward_with_alignment(batch.source, batch.target)
        alignment_loss = self.guided_alignment * _alignment_loss(alignment, batch)
        return states, self._cross_entropy(states, batch) + alignment_loss

    def _cross_entropy(self, states: Tensor, batch: Batch) -> Tensor:
        output_layer, labels = self.model.embedding, batch.target.flat_ids
        states, weight = output_layer.gemm_inputs(states)
        soft_targets = _soft_targets(self.teacher, batch) if self.teacher else None
        loss: Tensor = _FusedLinearCrossEntropy.apply(  # type: ignore[no-untyped-call]
            states, weight, output_layer.bias, labels, self.label_smoothing, soft_targets
        )
        return loss

    def _symmetric_kl(self, p_states: Tensor, q_states: Tensor) -> Tensor:
        """Return KL(p‖q) + KL(q‖p). It is checkpointed, so that no logits are kept."""
        p_logits, q_logits = (self.model.embedding(x).float() for x in (p_states, q_states))
        return torch.sum(
            (p_logits.softmax(dim=1) - q_logits.softmax(dim=1)) * (p_logits - q_logits)
        )


def _alignment_loss(alignment: Tensor, batch: Batch) -> Tensor:
    """Return Marian's cross-entropy between each target token's links and its attention."""
    groups = batch.target_groups[:, :, None]
    links = (groups == batch.source_groups[:, None, :]) & (groups > 0)
    shares = links / links.sum(dim=2, keepdim=True).clamp(min=1)
    return -torch.sum(shares * (alignment + ALIGNMENT_EPSILON).log())


def _chunks(tokens: Tensor) -> list[Tensor]:
    return list(tokens.split(CPU_CHUNK_TOKENS if tokens.is_cpu else GPU_CHUNK_TOKENS))


def _soft_targets(teacher: Transformer, batch: Batch) -> Iterator[SoftTargets]:
    states, weights = teacher(batch.source, batch.target), batch.teacher_weights[:, None]
    for chunk, weight in zip(_chunks(states), _chunks(weights), strict=True):
        yield teacher.embedding(chunk).float().softmax(dim=1), weight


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
        for chunk, label_ids in zip(_chunks(states), _chunks(labels[:, None]), strict=True):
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
