"""Test int8 quantization in NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from halfpint.formats.quantize import quantize_per_row, quantize_per_tensor

MATRICES = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2),
    elements=st.floats(-(2.0**60), 2.0**60, width=32),
)


@given(MATRICES)
def test_the_quantization_error_is_at_most_half_a_step(matrix):
    integers, scales = quantize_per_row(matrix)
    assert np.abs(integers).max(axis=1).tolist() == [127 * row.any() for row in matrix]
    error = np.abs(integers * scales[:, None].astype(float) - matrix)
    assert (error <= 0.5001 * scales[:, None] + 1e-40).all()


def test_ties_go_to_even_and_a_zero_row_gets_scale_1():
    integers, scales = quantize_per_row(np.array([[127, 0.5, 1.5, -2.5], [0, 0, 0, 0]], np.float32))
    assert integers.tolist() == [[127, 0, 2, -2], [0, 0, 0, 0]]
    assert scales.tolist() == [1, 1]


@given(MATRICES)
def test_one_scale_per_tensor_keeps_bergamots_sums_in_16_bits(matrix):
    integers, scales = quantize_per_tensor(matrix)
    assert len(set(scales.tolist())) == 1
    pairs = integers[:, :-1:2].astype(int) + integers[:, 1::2]
    assert 254 * np.abs(pairs).max(initial=0) <= 32767
    assert np.abs(integers * float(scales[0]) - matrix).max() <= 0.5001 * scales[0] + 1e-35


def test_a_spare_row_makes_the_table_reach_127_and_nothing_else_changes():
    matrix = np.array([[1, 1, -1, -1], [0.5, 0.5, 0.25, -0.5], [0, 1, 0, 0]], np.float32)
    integers, _ = quantize_per_tensor(matrix, spare_row=1)
    assert integers.tolist() == [[64, 64, -64, -64], [32, 32, 127, -32], [0, 64, 0, 0]]
