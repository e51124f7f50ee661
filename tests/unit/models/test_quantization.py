"""Test the fake-quantized and quantized linear layers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from halfpint.formats.int4 import Grid
from halfpint.formats.quantize import quantize_per_row, quantize_per_tensor, round_to_bf16
from halfpint.models.layers import Linear
from halfpint.models.quantization import (
    FakeQuantLinear,
    Int4FakeQuantLinear,
    PerTensorFakeQuantLinear,
    QuantizedLinear,
    quantize_rows,
)

MATRICES = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2),
    elements=st.floats(-(2.0**60), 2.0**60, width=32),
)


@given(MATRICES)
def test_numpy_and_torch_quantize_alike(matrix):
    integers, scales = quantize_rows(torch.tensor(matrix))
    assert integers.tolist() == quantize_per_row(matrix)[0].tolist()
    np.testing.assert_allclose(scales[:, 0], quantize_per_row(matrix)[1], rtol=1e-6, atol=1e-40)
    assert round_to_bf16(matrix).tolist() == torch.tensor(matrix).bfloat16().tolist()


def parameter(values):
    return torch.nn.Parameter(torch.tensor(values, dtype=torch.float32))


def test_fake_quantization_applies_to_weights_and_inputs_but_never_the_bias():
    layer = FakeQuantLinear(parameter([[127, 0.4, 1.4], [0, 0, 0]]), parameter([0.25, 1e-4]))
    x = parameter([[0.3, 127, 2.6], [0, 0, 0]])
    y = layer(x)
    np.testing.assert_allclose(y.detach(), [[3.25, 1e-4], [0.25, 1e-4]], rtol=1.3e-6)
    y.sum().backward()
    assert layer.weight.grad.tolist() == [[0, 127, 3]] * 2
    assert x.grad.tolist() == [[127, 0, 1]] * 2


@pytest.mark.parametrize("inputs", [1024, 1536, 8191])
def test_the_reference_sums_int8_exactly(inputs):
    weights = np.full((1, inputs), 127)
    weights[0, inputs // 2 + 1 :] = -127
    layer = QuantizedLinear(Linear(parameter(weights), None), "int8").requires_grad_(False)
    assert layer(torch.full((1, inputs), 127.0)).item() == 127 * weights.sum()


@pytest.mark.parametrize("spread", [0, 1])
def test_per_tensor_fake_quantization_matches_the_stored_integers(spread):
    matrix = spread * np.random.default_rng(0).integers(-99, 99, (9, 7)).astype(np.float32)
    layer = PerTensorFakeQuantLinear(parameter(matrix), None)
    integers, scales = quantize_per_tensor(matrix)
    for weights in (layer.gemm_inputs(torch.ones(1, 7))[1], layer.embed(torch.arange(9))):
        np.testing.assert_allclose(weights.detach(), integers * scales[0], rtol=1e-5)
        assert torch.autograd.grad(weights.sum(), layer.weight)[0].eq(1).all()


def test_int4_fake_quantization_matches_the_stored_integers():
    matrix = np.random.default_rng(0).normal(size=(9, 45)).astype(np.float32)
    grid = Grid.fit(matrix)
    integers = grid.unpack(grid.pack(matrix), 45)
    layer = Int4FakeQuantLinear(Linear(torch.nn.Parameter(torch.tensor(matrix)), None), grid)
    for weights in (layer.gemm_inputs(torch.ones(1, 45))[1], layer.embed(torch.arange(9))):
        np.testing.assert_allclose(weights.detach(), integers * grid.scale[:, None], rtol=1e-5)
        assert torch.autograd.grad(weights.sum(), layer.weight)[0].eq(1).all()
