import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from halfpint.formats.quantize import quantize_per_row, quantize_per_tensor, round_to_bf16
from halfpint.models.layers import Linear
from halfpint.models.quantization import (
    FakeQuantLinear,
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
def test_rounding_errs_by_at_most_half_a_step(matrix):
    integers, scales = quantize_per_row(matrix)
    assert np.abs(integers).max(axis=1).tolist() == [127 * row.any() for row in matrix]
    error = np.abs(integers * scales[:, None].astype(float) - matrix)
    assert (error <= 0.5001 * scales[:, None] + 1e-40).all()


@given(MATRICES)
def test_numpy_and_torch_round_alike(matrix):
    integers, scales = quantize_rows(torch.tensor(matrix))
    assert integers.tolist() == quantize_per_row(matrix)[0].tolist()
    np.testing.assert_allclose(scales[:, 0], quantize_per_row(matrix)[1], rtol=1e-6, atol=1e-40)
    assert round_to_bf16(matrix).tolist() == torch.tensor(matrix).bfloat16().tolist()


def test_ties_go_to_even_and_a_zero_row_gets_scale_1():
    integers, scales = quantize_per_row(np.array([[127, 0.5, 1.5, -2.5], [0, 0, 0, 0]], np.float32))
    assert integers.tolist() == [[127, 0, 2, -2], [0, 0, 0, 0]]
    assert scales.tolist() == [1, 1]


def parameter(values):
    return torch.nn.Parameter(torch.tensor(values, dtype=torch.float32))


def test_the_finetune_rounds_weights_and_inputs_but_never_the_bias():
    layer = FakeQuantLinear(parameter([[127, 0.4, 1.4], [0, 0, 0]]), parameter([0.25, 1e-4]))
    x = parameter([[0.3, 127, 2.6], [0, 0, 0]])
    y = layer(x)
    torch.testing.assert_close(y, torch.tensor([[3.25, 1e-4], [0.25, 1e-4]]))
    y.sum().backward()
    assert layer.weight.grad.tolist() == [[0, 127, 3]] * 2
    assert x.grad.tolist() == [[127, 0, 1]] * 2


@pytest.mark.parametrize("inputs", [1024, 1536, 8191])
def test_the_reference_sums_int8_exactly(inputs):
    weights = np.full((1, inputs), 127)
    weights[0, inputs // 2 + 1 :] = -127
    layer = QuantizedLinear(Linear(parameter(weights), None), "int8").requires_grad_(False)
    assert layer(torch.full((1, inputs), 127.0)).item() == 127 * weights.sum()


@given(MATRICES)
def test_one_scale_per_tensor_keeps_bergamots_sums_in_16_bits(matrix):
    integers, scales = quantize_per_tensor(matrix)
    assert len(set(scales.tolist())) == 1
    pairs = integers[:, :-1:2].astype(int) + integers[:, 1::2]
    assert 254 * np.abs(pairs).max(initial=0) <= 32767
    assert np.abs(integers * float(scales[0]) - matrix).max() <= 0.5001 * scales[0] + 1e-35


def test_a_spare_row_stretches_the_table_and_nothing_else_changes():
    matrix = np.array([[1, 1, -1, -1], [0.5, 0.5, 0.25, -0.5], [0, 1, 0, 0]], np.float32)
    integers, _ = quantize_per_tensor(matrix, spare_row=1)
    assert integers.tolist() == [[64, 64, -64, -64], [32, 32, 127, -32], [0, 64, 0, 0]]


@pytest.mark.parametrize("spread", [0, 1])
def test_the_finetune_per_tensor_trains_on_the_integers_that_are_stored(spread):
    matrix = spread * np.random.default_rng(0).integers(-99, 99, (9, 7)).astype(np.float32)
    layer = PerTensorFakeQuantLinear(parameter(matrix), None)
    integers, scales = quantize_per_tensor(matrix)
    for rounded in (layer.operands(torch.ones(1, 7))[1], layer.rows(torch.arange(9))):
        np.testing.assert_allclose(rounded.detach(), integers * scales[0], rtol=1e-5)
        assert torch.autograd.grad(rounded.sum(), layer.weight)[0].eq(1).all()
