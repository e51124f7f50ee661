"""Train with PyTorch's autograd: on a GPU, for Hugging Face models, and as the C++'s reference."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from halfpint.models.transformer import PaddedBatch
from halfpint.training import devices
from halfpint.training.backend import allocate_gradient
from halfpint.training.batching import MicroBatch
from halfpint.training.losses import Batch, LossFunction
from halfpint.training.optimizers import Optimizers


class TorchBackend:
    """A `TorchBackend` implements `Backend`. It never waits for a GPU, so kernels queue up."""

    replicas = 1
    preferred_tokens: int | None = None

    def __init__(
        self, model: nn.Module, loss_function: LossFunction, optimizers: Optimizers, precision: str
    ) -> None:
        self._model, self._loss_function, self._optimizers = model, loss_function, optimizers
        self.gradient = allocate_gradient(model)
        self.device, self.threads = self.gradient.device, torch.get_num_threads()
        self.bf16 = devices.uses_bf16(self.device, precision, len(self.gradient))
        self.description = f"{'bf16 autocast' if self.bf16 else 'fp32'} (PyTorch)"

    def collate(self, batch: MicroBatch, dropout_seed: int) -> Batch:
        source, target = (PaddedBatch.from_flat(*side) for side in (batch.source, batch.target))
        padded = Batch(source, target, torch.from_numpy(batch.teacher_weights), batch.glancing)
        if batch.source_groups.size:
            padded = padded._replace(
                source_groups=PaddedBatch.from_flat(batch.source_groups, batch.source.lengths).ids,
                target_groups=PaddedBatch.from_flat(batch.target_groups, batch.target.lengths).ids,
            )
        if self.device.type != "cuda":
            return padded
        with torch.cuda.device(self.device):  # A new thread would pin through the first GPU.
            return padded.map_tensors(Tensor.pin_memory)

    def forward_backward(
        self, replicas: Sequence[Sequence[Batch]], tokens: int, dropout_seed: int
    ) -> Tensor:
        torch.manual_seed(dropout_seed)
        self.gradient.zero_()
        total = self.gradient.new_zeros(())
        for batch in replicas[0]:
            loss = self._loss(batch) / tokens
            torch.autograd.backward(loss)
            total += loss.detach()
        return total

    @torch.no_grad()
    def summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        self._model.eval()
        total = sum(map(self._loss, batches), start=self.gradient.new_zeros(()))
        self._model.train()
        return total

    def gradient_norm(self) -> Tensor:
        # One norm over the whole vector would sum in fp32 on a CPU, and lose several digits.
        gradients = [p.grad for p in self._model.parameters() if p.grad is not None]
        return nn.utils.get_total_norm(gradients)

    def step(self, learning_rate: float, gradient_scale: float) -> None:
        if gradient_scale != 1:
            self.gradient.mul_(gradient_scale)
        self._optimizers.step(learning_rate, bf16=self.bf16)

    def _loss(self, batch: Batch) -> Tensor:
        batch = batch.map_tensors(lambda tensor: tensor.to(self.device, non_blocking=True))
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self._loss_function(batch)
