"""Build the AdamW and Muon optimizers, and schedule their learning rate."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from halfpint.config.defaults import Recipe
from halfpint.models.transformer import Transformer

DECAY_FRACTION = 0.6  # The learning rate decays over this last part of the updates.
MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


def scheduled_learning_rate(recipe: Recipe, update: int) -> float:
    """Return the learning rate of an update, counted from 1: linear warm-up, plateau, decay."""
    warmup = update / max(1, recipe.warmup_updates)
    decay = (recipe.updates - update + 1) / (DECAY_FRACTION * recipe.updates)
    return recipe.learning_rate * min(warmup, 1.0, decay)


def plateau_end(updates: int) -> int:
    """Return the last update before the decay. Up to it, a longer training has this schedule."""
    return math.floor((1 - DECAY_FRACTION) * updates)


def build_optimizers(model: Transformer, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Return AdamW alone, or Muon for the layers' matrices and AdamW for the other weights."""
    embedding = model.embedding.weight
    if recipe.optimizer != "muon":
        return [build_adamw(model.parameters(), recipe)]
    matrices = [p for p in model.parameters() if p.ndim == 2 and p is not embedding]
    others = [p for p in model.parameters() if p.ndim == 1 or p is embedding]
    return [build_adamw(others, recipe), Muon(matrices, recipe.weight_decay)]


def build_adamw(parameters: Iterable[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    """Return AdamW for the trainable parameters, with weight decay on matrices only."""
    trainable = [p for p in parameters if p.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trainable if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trainable if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


class Muon(torch.optim.Optimizer):
    """Step along the orthogonalized Nesterov momentum, scaled to share AdamW's learning rate.

    `torch.optim.Muon` iterates in bf16, which most CPUs emulate slowly. This one iterates in
    fp32, on all matrices of one shape at once.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            directions = orthogonalize(torch.stack([self._nesterov(matrix) for matrix in matrices]))
            for matrix, direction in zip(matrices, directions, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * 0.2 * math.sqrt(max(shape)))

    def _nesterov(self, matrix: Tensor) -> Tensor:
        """Update the matrix's momentum, and return the gradient blended with it."""
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of a stack of matrices towards 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
