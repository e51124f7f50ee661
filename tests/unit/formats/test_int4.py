"""Test the 4-bit grid and its packing."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from halfpint.formats.int4 import Grid
from helpers import random_model

MATRICES = arrays(
    np.float32,
    st.tuples(st.integers(1, 4), st.integers(1, 70)),
    elements=st.floats(-(2.0**60), 2.0**60, width=32),
)


def quantize(matrix):
    """Return the matrix quantized to 4 bits and unpacked to int8, and its grid."""
    grid = Grid.fit(matrix)
    return grid.unpack(grid.pack(matrix), matrix.shape[1]), grid


@given(MATRICES)
def test_each_weight_becomes_its_nearest_level_times_its_groups_multiplier(matrix):
    integers, grid = quantize(matrix)
    assert grid.is_valid()
    multipliers = grid.multipliers.repeat(32, axis=1)[:, : matrix.shape[1]].astype(int)
    assert (integers % multipliers == 0).all()
    exact_levels = (matrix / (multipliers * grid.scale[:, None].astype(float))).clip(-7, 7)
    assert np.abs(integers // multipliers - exact_levels).max() <= 0.5001


def test_the_first_level_is_in_the_low_nibble():
    grid = Grid(np.array([[18]], np.uint8), np.array([0.5], np.float32))
    packed = grid.pack(np.array([[-63, 9, 1000]], np.float32))
    assert packed.tolist() == [[0x91, 0x8F]]
    assert grid.unpack(packed, 3).tolist() == [[-126, 18, 126]]


def test_least_squares_beat_scaling_each_group_by_its_largest_weight():
    matrix = np.random.default_rng(0).normal(size=(50, 128)).astype(np.float32)
    integers, grid = quantize(matrix)
    groups = matrix.reshape(-1, 32)
    steps = np.abs(groups).max(axis=1, keepdims=True) / 7
    max_scaling_error = np.square(np.rint(groups / steps) * steps - groups).sum()
    assert np.square(integers * grid.scale[:, None] - matrix).sum() < 0.95 * max_scaling_error


@pytest.mark.parametrize(
    ("part", "value"),
    [("weight", 0x80), ("weight", 0x08), ("multipliers", 0), ("multipliers", 19), ("scale", 0)],
)
def test_values_off_the_grid_are_refused(part, value):
    model = random_model().binarized(4)
    model.tensors[f"embedding.{part}"][3] = value
    with pytest.raises(ValueError, match="out of range"):
        replace(model)
