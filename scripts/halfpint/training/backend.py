"""Define what `TrainStep` needs of the code that does an update's arithmetic."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import torch
from torch import Tensor, nn

from halfpint.training.batching import MicroBatch

Batch = TypeVar("Batch")


class Backend(Protocol[Batch]):
    """A `Backend` computes gradients and steps the optimizers: in C++, or else in PyTorch."""

    description: str  # For the log.
    device: torch.device
    bf16: bool
    threads: int
    replicas: int  # The data-parallel workers in this rank. Each has its own micro-batches.
    preferred_tokens: int | None  # The fastest size of a micro-batch, if larger ones are slower.
    gradient: Tensor  # Of all the parameters, in one vector.

    def collate(self, batch: MicroBatch, dropout_seed: int) -> Batch:
        """Convert a micro-batch to this backend's form. It is called on the loader's thread."""

    def forward_backward(
        self, replicas: Sequence[Sequence[Batch]], tokens: int, dropout_seed: int
    ) -> Tensor:
        """Set `gradient` to that of the summed loss divided by `tokens`. Return that quotient.

        A backend seeds its dropout either here or in `collate`.
        """

    def summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        """Return the loss with no dropout, and compute no gradient."""

    def gradient_norm(self) -> Tensor: ...

    def step(self, learning_rate: float, gradient_scale: float) -> None:
        """Update the weights with `gradient` times `gradient_scale`."""


def allocate_gradient(model: nn.Module) -> Tensor:
    """Return one vector of which each parameter's `grad` is a view, so one all-reduce sums all."""
    parameters = [p for p in model.parameters() if p.requires_grad]
    # Each view starts on a cache line.
    sizes = [p.numel() + -p.numel() % 16 for p in parameters]
    gradient = parameters[0].new_zeros(sum(sizes))
    for parameter, part in zip(parameters, gradient.split(sizes), strict=True):
        parameter.grad = part[: parameter.numel()].view_as(parameter)
    return gradient
