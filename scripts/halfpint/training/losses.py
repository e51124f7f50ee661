"""What training minimizes. An objective returns a batch's loss, summed over its tokens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from halfpint.models.transformer import Transformer
from halfpint.training.batching import Batch

Objective = Callable[[Batch], Tensor]
# For each chunk of tokens: the teacher's probabilities, and their weight in each token's target.
Lessons = Iterator[tuple[Tensor, Tensor]]

CHUNK_TOKENS = {"cpu": 256, "cuda": 4_096}
TINY = torch.finfo(torch.float32).tiny


@dataclass(frozen=True)
class WordLevel:
    """A frozen teacher with the student's vocabulary."""

    teacher: Transformer
    weight: float
    varied: NDArray[np.bool_]  # By pair. The teacher never learned augmented text: it is not asked.

    def lessons(self, batch: Batch) -> Lessons:
        mask = batch.target.mask
        asked = torch.from_numpy(~self.varied[batch.pairs]).to(mask.device)
        weights = self.weight * asked[:, None].expand_as(mask)[mask][:, None]
        states, size = self.teacher(batch.source, batch.target), CHUNK_TOKENS[mask.device.type]
        for chunk, weight in zip(states.split(size), weights.split(size), strict=True):
            yield self.teacher.embedding(chunk).float().softmax(dim=1), weight


@dataclass(frozen=True)
class CrossEntropy:
    """Against the smoothed target, or against a blend of that and a teacher's distribution."""

    model: Transformer
    label_smoothing: float
    word_level: WordLevel | None = None

    def __call__(self, batch: Batch) -> Tensor:
        output_layer = self.model.embedding
        states, weight = output_layer.operands(self.model(batch.source, batch.target))
        targets = batch.target.ids[batch.target.mask]
        lessons = self.word_level.lessons(batch) if self.word_level else None
        loss: Tensor = _OutputLoss.apply(  # type: ignore[no-untyped-call]
            states, weight, output_layer.bias, targets, self.label_smoothing, lessons
        )
        return loss


class _OutputLoss(torch.autograd.Function):
    """The output layer and the cross-entropy, with the gradient written out.

    A batch's logits are by far its largest tensor. Here only a chunk of them exists at a time,
    and it turns into its own gradient while it is still in the cache.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        smoothing: float,
        lessons: Lessons | None,
    ) -> Tensor:
        loss = torch.zeros((), device=states.device)
        state_gradients = []
        weight_gradient, bias_gradient = torch.zeros_like(weight), torch.zeros_like(bias)
        size = CHUNK_TOKENS[states.device.type]
        for chunk, wanted in zip(states.split(size), targets[:, None].split(size), strict=True):
            logits = (chunk @ weight.T).float().add_(bias)
            lesson = next(lessons) if lessons else None
            share, gradient = _cross_entropy(logits, wanted, smoothing, lesson)
            loss += share
            state_gradients.append(gradient @ weight)
            weight_gradient += gradient.T @ chunk
            bias_gradient += gradient.sum(dim=0)
        ctx.save_for_backward(
            torch.cat(state_gradients).to(states.dtype), weight_gradient, bias_gradient
        )
        return loss

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * factor for gradient in ctx.saved_tensors), None, None, None


def _cross_entropy(
    logits: Tensor, wanted: Tensor, smoothing: float, lesson: tuple[Tensor, Tensor] | None
) -> tuple[Tensor, Tensor]:
    """The summed loss, and its gradient, which overwrites the logits.

    The loss is the softmax's normalizer less the target's mean logit. The gradient is the softmax
    less the target.
    """
    right = logits.gather(1, wanted)
    expected = right.lerp(logits.mean(dim=1, keepdim=True), smoothing)
    own: Tensor | float = 1.0
    if lesson:
        taught, weight = lesson
        expected, own = (
            expected.lerp((taught * logits).sum(dim=1, keepdim=True), weight),
            1 - weight,
        )

    gradient = torch.softmax(logits, dim=1, out=logits)
    normalizer = right - gradient.gather(1, wanted).clamp(min=TINY).log()
    gradient.sub_(own * smoothing / logits.shape[1])
    gradient.scatter_(1, wanted, gradient.gather(1, wanted) - own * (1 - smoothing))
    if lesson:
        gradient.addcmul_(*lesson, value=-1)
    return (normalizer - expected).sum(), gradient
