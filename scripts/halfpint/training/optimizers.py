"""Build the AdamW and Muon optimizers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from halfpint.config.defaults import Recipe
from halfpint.models.transformer import Transformer

ADAM_BETAS = (0.9, 0.98)
MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


class Optimizers:
    """`Optimizers` steps `muon_matrices` with Muon, and all other parameters with AdamW.

    All state exists from the start, and changes only in place, so the C++ can step it too.
    """

    def __init__(
        self, model: nn.Module, weight_decay: float, muon_matrices: Sequence[Tensor] = ()
    ) -> None:
        muon_ids = set(map(id, muon_matrices))
        others = [p for p in model.parameters() if p.requires_grad and id(p) not in muon_ids]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in others if p.ndim > 1], "weight_decay": weight_decay},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adamw = torch.optim.AdamW(groups, betas=ADAM_BETAS, fused=True)
        self.adamw_steps = others[0].new_zeros(len(others))
        for p, step in zip(others, self.adamw_steps, strict=True):
            moments = {"exp_avg": torch.zeros_like(p), "exp_avg_sq": torch.zeros_like(p)}
            self._adamw.state[p] = {"step": step, **moments}
        self._muon = Muon(muon_matrices, weight_decay) if muon_matrices else None
        self._all = [self._adamw, *([self._muon] if self._muon else [])]

    @classmethod
    def for_transformer(cls, model: Transformer, recipe: Recipe) -> Self:
        """Return AdamW alone, or Muon for the layers' matrices and AdamW for the other weights."""
        matrices = [
            p for name, p in model.named_parameters() if p.ndim == 2 and "embedding" not in name
        ]
        return cls(model, recipe.weight_decay, matrices if recipe.optimizer == "muon" else ())

    def entries(self) -> Iterator[tuple[Tensor, dict[str, Tensor], float]]:
        """Yield each parameter with its state and its weight decay."""
        for optimizer in self._all:
            for group in optimizer.param_groups:
                yield from ((p, optimizer.state[p], group["weight_decay"]) for p in group["params"])

    def named_state(self) -> dict[str, Tensor]:
        """Return the live state, by its names in a checkpoint."""
        return {
            f"optimizer{number}/{index}/{slot}": value
            for number, optimizer in enumerate(self._all)
            for index, slots in optimizer.state_dict()["state"].items()
            for slot, value in slots.items()
        }

    def step(self, learning_rate: float, *, bf16: bool) -> None:
        for group in self._adamw.param_groups:
            group["lr"] = learning_rate
        self._adamw.step()
        if self._muon:
            self._muon.apply(learning_rate, torch.bfloat16 if bf16 else torch.float32)


class Muon(torch.optim.Optimizer):
    """Step along the orthogonalized Nesterov momentum, scaled to share AdamW's learning rate.

    `torch.optim.Muon` always iterates in bf16, which most CPUs emulate slowly, and on one matrix at
    a time. This one iterates on all matrices of one shape at once.
    """

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"weight_decay": weight_decay})
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in matrices:
            self.state[matrix] = {"momentum": torch.zeros_like(matrix)}
            self._by_shape[matrix.shape].append(matrix)

    @torch.no_grad()
    def apply(self, learning_rate: float, dtype: torch.dtype) -> None:
        for shape, matrices in self._by_shape.items():
            gradients = cast(list[Tensor], [matrix.grad for matrix in matrices])
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            nesterov = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM)
            directions = orthogonalize(nesterov, dtype).unbind()
            step_size = learning_rate * 0.2 * math.sqrt(max(shape))
            torch._foreach_mul_(matrices, 1 - learning_rate * self.defaults["weight_decay"])
            torch._foreach_sub_(matrices, directions, alpha=step_size)


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Push the singular values of a stack of matrices towards 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, dtype).mT.contiguous()
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    x = x.to(dtype)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()
