"""Define fake-quantized linear layers for fine-tuning, and a quantized one for inference."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from halfpint.formats.int4 import MAX_LEVEL, Grid
from halfpint.formats.model_file import ModelFile
from halfpint.formats.quantize import INT8_MAX, PAIR_LIMIT
from halfpint.inference.engine import Dtype
from halfpint.inference.weights import weights_for
from halfpint.models.layers import Linear
from halfpint.models.transformer import Transformer, build_model

# 1,024 · 127² is below 2²⁴, so an int8 dot product of this length is exact in fp32.
EXACT_INPUTS = 1024


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """Quantize the last axis as `quantize_per_row` does, but keep the integers in floats."""
    max_abs = x.abs().amax(dim=-1, keepdim=True)
    max_abs = torch.where(max_abs == 0, INT8_MAX, max_abs)
    return (x * INT8_MAX).div_(max_abs).round_(), max_abs / INT8_MAX


def fake_quantize(x: Tensor) -> Tensor:
    """Quantize each row to int8 and dequantize it, with a straight-through gradient."""
    integers, scale = quantize_rows(x.detach().float())
    return integers.mul_(scale) + (x - x.detach())


class FakeQuantLinear(Linear):
    """This layer fake-quantizes its inputs and weights to int8 per row, but never its bias."""

    def gemm_inputs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return fake_quantize(x), self._fake_quantize_weights(self.weight)

    def embed(self, ids: Tensor) -> Tensor:
        return self._fake_quantize_weights(super().embed(ids), ids)

    def _fake_quantize_weights(self, rows: Tensor, ids: Tensor | None = None) -> Tensor:
        """Fake-quantize `rows`: the whole weight matrix, or its rows at `ids`."""
        return fake_quantize(rows)


class PerTensorFakeQuantLinear(FakeQuantLinear):
    """This layer fake-quantizes its weights with one scale, as `quantize_per_tensor` does."""

    def _fake_quantize_weights(self, rows: Tensor, ids: Tensor | None = None) -> Tensor:
        weight = self.weight.detach()
        pairs = weight[:, :-1:2] + weight[:, 1::2]
        scale = torch.maximum(weight.abs().max() / INT8_MAX, pairs.abs().max() / (PAIR_LIMIT - 1))
        scale = torch.where(scale == 0, 1, scale)
        return (rows.detach() / scale).round_().mul_(scale) + (rows - rows.detach())


class Int4FakeQuantLinear(FakeQuantLinear):
    """This layer fake-quantizes its weights to a fixed 4-bit grid. Its inputs stay int8."""

    steps: Tensor

    def __init__(self, layer: Linear, grid: Grid) -> None:
        super().__init__(layer.weight, layer.bias)
        steps = torch.from_numpy(grid.steps(layer.weight.shape[1]))
        self.register_buffer("steps", steps, persistent=False)

    def _fake_quantize_weights(self, rows: Tensor, ids: Tensor | None = None) -> Tensor:
        steps = self.steps if ids is None else self.steps[ids]
        levels = (rows.detach() / steps).round_().clamp_(-MAX_LEVEL, MAX_LEVEL)
        return levels.mul_(steps) + (rows - rows.detach())


class QuantizedLinear(Linear):
    """This layer is the reference for each dtype's arithmetic, which it emulates in fp32."""

    def __init__(self, layer: Linear, dtype: Dtype) -> None:
        super().__init__(layer.weight, layer.bias)
        self.scale = nn.Parameter(torch.ones(len(layer.weight)))
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        if self.dtype == "int8":
            integers, input_scale = quantize_rows(x)
            y = self._exact_matmul(integers).mul_(input_scale * self.scale)
        else:
            x = x.bfloat16().float() if self.dtype == "bf16" else x
            y = functional.linear(x, self.weight).mul_(self.scale)
        return y if self.bias is None else y.add_(self.bias)

    def embed(self, ids: Tensor) -> Tensor:
        return super().embed(ids) * self.scale[ids, None]

    def _exact_matmul(self, integers: Tensor) -> Tensor:
        """Multiply integer inputs by the integer weights, in chunks that fp32 sums exactly."""
        inputs, weights = integers.split(EXACT_INPUTS, -1), self.weight.split(EXACT_INPUTS, -1)
        sums = [functional.linear(*chunk) for chunk in zip(inputs, weights, strict=True)]
        return sums[0] if len(sums) == 1 else torch.stack(sums).int().sum(dim=0).float()


def replace_linears(model: nn.Module, convert: Callable[[str, Linear], Linear]) -> None:
    """Replace each `Linear` of `model` with `convert(name of its weight, layer)`."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Linear):
            model.set_submodule(name, convert(f"{name}.weight", layer))


def make_quantization_aware(model: Transformer, model_file: ModelFile) -> None:
    """Make `model` fake-quantize its layers in the way that `model_file` will be binarized."""
    if model_file.kind == "qat4":
        replace_linears(model, lambda key, layer: Int4FakeQuantLinear(layer, model_file.grid(key)))
    else:
        layer_type = FakeQuantLinear if model_file.scales == "row" else PerTensorFakeQuantLinear
        replace_linears(model, lambda _, layer: layer_type(layer.weight, layer.bias))


def build_inference_model(model_file: ModelFile, dtype: Dtype) -> Transformer:
    """Return a frozen model in eval mode that computes in `dtype`."""
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's seed.
        model = build_model(model_file.architecture)
    if dtype != "fp32" or model_file.is_binarized:
        replace_linears(model, lambda _, layer: QuantizedLinear(layer, dtype))
        model.import_tensors(weights_for(model_file, dtype))
    else:
        model.import_tensors(model_file.tensors)
    return model.eval().requires_grad_(False)
