"""Train on an x86 CPU with the fused C++ kernels of engine/training/.

They work in place on the model's parameters and on the optimizers' state, which PyTorch still owns.
So a checkpoint is the same whichever backend wrote it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halfpint.config.defaults import Recipe
from halfpint.formats.architecture import LIMITS, Architecture
from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.inference import native
from halfpint.inference.weights import positional_encodings
from halfpint.models.transformer import Transformer
from halfpint.training.backend import allocate_gradient
from halfpint.training.batching import MicroBatch
from halfpint.training.kernels import Kernel, preferred_tokens
from halfpint.training.optimizers import Optimizers

MIN_REPLICA_TOKENS = 128  # With fewer, summing the replicas' gradients costs more than they save.


def can_train_natively(architecture: Architecture) -> bool:
    """Return whether the C++ has all of a model's tensors. Some imported models have more."""
    return (architecture.source_embedding, architecture.start) == ("tied", "zero")


class NativeBackend:
    """A `NativeBackend` implements `Backend`. Its threads meet a few times per update, not per op.

    `model_file` says how to fake-quantize `model`, and `teacher` is for word-level distillation.
    """

    device = torch.device("cpu")
    preferred_tokens: int | None

    def __init__(
        self,
        model: Transformer,
        model_file: ModelFile,
        teacher: ModelFile | None,
        optimizers: Optimizers,
        recipe: Recipe,
        *,
        kernel: Kernel,
        threads: int,
    ) -> None:
        self._engine, self._kernel = native.load_extension().training, kernel
        self._recipe, self._optimizers = recipe, optimizers
        self.bf16, self.threads = kernel.bf16, threads
        self.description = f"{'bf16' if kernel.bf16 else 'fp32'} (kernel {kernel.name})"
        self.replicas = max(1, min(threads, recipe.batch_tokens // MIN_REPLICA_TOKENS))
        self.preferred_tokens = preferred_tokens(model.architecture)
        self.gradient = allocate_gradient(model)

        parameters, pool = dict(model.named_parameters()), self._engine.ThreadPool(threads)
        self._backpropagation = self._engine.Backpropagation(
            pool,
            self._weights(model_file, {name: _array(p) for name, p in parameters.items()}),
            teacher and self._weights(teacher, _writable_tensors(teacher)),
            {name: _array(p.grad) for name, p in parameters.items()},
        )
        self._optimizer = self._engine.Optimizer(kernel.name, pool)
        for parameter, state, weight_decay in optimizers.entries():
            add = self._optimizer.add_muon if "momentum" in state else self._optimizer.add_adamw
            moments = {slot: _array(value) for slot, value in state.items() if slot != "step"}
            add(_array(parameter), _array(parameter.grad), **moments, weight_decay=weight_decay)

    def collate(self, batch: MicroBatch, dropout_seed: int) -> Any:
        arrays = *batch.source, *batch.target, batch.pairs, batch.source_groups, batch.target_groups
        integers = (array.astype(np.uint32) for array in arrays)
        return self._engine.MicroBatch(
            *integers, batch.teacher_weights, batch.glancing, dropout_seed
        )

    def forward_backward(
        self, replicas: Sequence[Sequence[Any]], tokens: int, dropout_seed: int
    ) -> Tensor:
        recipe = self._recipe
        settings = self._engine.LossSettings(
            recipe.dropout,
            recipe.label_smoothing,
            recipe.r_drop or 0,
            recipe.guided_alignment or 0,
            1 / tokens,
        )
        return torch.tensor(self._backpropagation.forward_backward(replicas, settings) / tokens)

    def summed_loss(self, batches: Sequence[Any]) -> Tensor:
        settings = self._engine.LossSettings(0, self._recipe.label_smoothing, 0, 0, 1)
        return torch.tensor(self._backpropagation.evaluate([[b] for b in batches], settings))

    def gradient_norm(self) -> Tensor:
        return torch.tensor(self._backpropagation.gradient_norm())

    def step(self, learning_rate: float, gradient_scale: float) -> None:
        step = int(self._optimizers.adamw_steps.add_(1)[0])
        self._optimizer.step(self._engine.StepSettings(learning_rate, gradient_scale, step))

    def _weights(self, model_file: ModelFile, tensors: Tensors) -> Any:
        """Return the engine's view of `tensors`, which it fake-quantizes as `model_file` says."""
        arch, steps = model_file.architecture, {}
        quantization = {"qat8": f"int8_per_{model_file.scales}", "qat4": "int4"}
        if model_file.kind == "qat4":
            matrices = model_file.matrices.items()
            steps = {name: model_file.grid(name).steps(inputs) for name, (_, inputs) in matrices}
        positions = (
            arch.decoder_rows * self._recipe.max_sentence_tokens + 2
        )  # A DAG's start and end.
        return self._engine.Weights(
            self._kernel.name,
            tensors,
            self._engine.Quantization[quantization.get(model_file.kind, "none")],
            steps,
            positional_encodings(positions, arch.width, arch.positions),
            **{key: getattr(arch, key) for key in (*LIMITS, "decoder", "activation", "upsample")},
        )


def _array(tensor: Tensor | None) -> Any:
    """Return a NumPy array that shares the tensor's memory."""
    assert tensor is not None
    return tensor.detach().numpy()


def _writable_tensors(model_file: ModelFile) -> Tensors:
    return {name: model_file.tensors[name].copy() for name in model_file.architecture.shapes()}
