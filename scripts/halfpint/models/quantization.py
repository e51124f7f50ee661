"""Linear layers that round: some to fine-tune with, one to translate with."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from halfpint.formats.int4 import TOP_LEVEL, Grid
from halfpint.formats.model_file import ModelFile
from halfpint.formats.quantize import LEVELS, PAIR_LIMIT
from halfpint.inference.engine import Dtype
from halfpint.inference.weights import weights_for
from halfpint.models.layers import Linear
from halfpint.models.transformer import Transformer

# 1,024 · 127² is below 2²⁴, so fp32 sums this many products of 8-bit integers exactly.
EXACT_INPUTS = 1024


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """`quantize.round_to_int8` over the last axis, with the integers held in floats."""
    largest = x.abs().amax(dim=-1, keepdim=True)
    largest = torch.where(largest == 0, LEVELS, largest)
    return (x * LEVELS).div_(largest).round_(), largest / LEVELS


def straight_through(x: Tensor) -> Tensor:
    """The value of x rounded to 8 bits, with the gradient of x itself."""
    integers, scale = quantize_rows(x.detach().float())
    return integers.mul_(scale) + (x - x.detach())


class FakeQuantLinear(Linear):
    """Trains as it will run: weights and inputs are rounded, and the bias never is."""

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return straight_through(x), straight_through(self.weight)

    def rows(self, ids: Tensor) -> Tensor:
        return straight_through(super().rows(ids))


class PerTensorFakeQuantLinear(Linear):
    """The same, with the weights rounded as `quantize.round_per_tensor` does."""

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return straight_through(x), self._on_grid(self.weight)

    def rows(self, ids: Tensor) -> Tensor:
        return self._on_grid(super().rows(ids))

    def _on_grid(self, values: Tensor) -> Tensor:
        weight = self.weight.detach()
        pairs = weight[:, :-1:2] + weight[:, 1::2]
        scale = torch.maximum(weight.abs().max() / LEVELS, pairs.abs().max() / (PAIR_LIMIT - 1))
        scale = torch.where(scale == 0, 1, scale)
        return (values.detach() / scale).round_().mul_(scale) + (values - values.detach())


class Int4FakeQuantLinear(Linear):
    """The same, with the weights rounded to a fixed 4-bit grid."""

    steps: Tensor

    def __init__(self, layer: Linear, grid: Grid) -> None:
        super().__init__(layer.weight, layer.bias)
        steps = torch.from_numpy(grid.steps(layer.weight.shape[1]))
        self.register_buffer("steps", steps, persistent=False)

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return straight_through(x), self._on_grid(self.weight, self.steps)

    def rows(self, ids: Tensor) -> Tensor:
        return self._on_grid(super().rows(ids), self.steps[ids])

    @staticmethod
    def _on_grid(values: Tensor, steps: Tensor) -> Tensor:
        levels = (values.detach() / steps).round_().clamp_(-TOP_LEVEL, TOP_LEVEL)
        return levels.mul_(steps) + (values - values.detach())


class QuantizedLinear(Linear):
    """The reference for each dtype's arithmetic. All of them use fp32 products."""

    def __init__(self, layer: Linear, dtype: Dtype) -> None:
        super().__init__(layer.weight, layer.bias)
        self.scale = nn.Parameter(torch.ones(len(layer.weight)))
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        if self.dtype == "int8":
            integers, input_scale = quantize_rows(x)
            y = self._exact_product(integers).mul_(input_scale * self.scale)
        else:
            x = x.bfloat16().float() if self.dtype == "bf16" else x
            y = functional.linear(x, self.weight).mul_(self.scale)
        return y if self.bias is None else y.add_(self.bias)

    def rows(self, ids: Tensor) -> Tensor:
        return super().rows(ids) * self.scale[ids, None]

    def _exact_product(self, integers: Tensor) -> Tensor:
        parts = zip(
            integers.split(EXACT_INPUTS, -1), self.weight.split(EXACT_INPUTS, -1), strict=True
        )
        sums = [functional.linear(*part) for part in parts]
        return sums[0] if len(sums) == 1 else torch.stack(sums).int().sum(dim=0).float()


def swap_linears(model: nn.Module, swap: Callable[[str, Linear], Linear]) -> None:
    """`swap` is given each layer, and its matrix's name."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Linear):
            model.set_submodule(name, swap(f"{name}.weight", layer))


def make_quantization_aware(model: Transformer, stored: ModelFile) -> None:
    """To be rounded as `stored` will be."""
    if stored.kind == "qat4":
        swap_linears(model, lambda name, layer: Int4FakeQuantLinear(layer, stored.grid(name)))
    else:
        rounding = FakeQuantLinear if stored.scales == "row" else PerTensorFakeQuantLinear
        swap_linears(model, lambda _, layer: rounding(layer.weight, layer.bias))


def build_inference_model(stored: ModelFile, dtype: Dtype) -> Transformer:
    """A model that computes in `dtype`, for translation only."""
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's seed.
        model = Transformer(stored.architecture)
    if dtype != "fp32" or stored.is_binarized:
        swap_linears(model, lambda _, layer: QuantizedLinear(layer, dtype))
        model.import_tensors(weights_for(stored, dtype))
    else:
        model.import_tensors(stored.tensors)
    return model.eval().requires_grad_(False)
