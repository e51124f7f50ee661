"""Quantize to int8 and bf16 in NumPy. `models.quantization` and the C++ follow these rules."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

INT8_MAX = 127
# Without VNNI, Bergamot multiplies adjacent weights by bytes up to 254, and adds them in 16 bits.
PAIR_LIMIT = 32_767 // 254

Scales = Literal["row", "tensor"]
Floats = NDArray[np.float32]


def quantize_per_row(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return each row as integers from -127 to 127, and the scales that dequantize the rows."""
    max_abs = np.abs(matrix).max(axis=1, keepdims=True)
    max_abs[max_abs == 0] = INT8_MAX  # An all-zero row gets scale 1, not 0/0.
    integers = np.rint(matrix * INT8_MAX / max_abs).clip(-INT8_MAX, INT8_MAX)
    return integers.astype(np.int8), max_abs[:, 0] / INT8_MAX


def max_pair_sums(matrix: NDArray[np.float32 | np.int8]) -> Floats:
    """Return each row's largest absolute sum of two adjacent columns, 2k and 2k + 1."""
    pairs = np.abs(matrix[:, :-1:2].astype(np.float32) + matrix[:, 1::2])
    return np.asarray(pairs.max(axis=1, initial=0))


def quantize_per_tensor(
    matrix: Floats, spare_row: int | None = None
) -> tuple[NDArray[np.int8], Floats]:
    """Quantize to int8 with one scale, coarse enough that no adjacent pair exceeds `PAIR_LIMIT`.

    The scale is returned once per row. Bergamot rescales an embedding table so that it reaches 127.
    If this one does not, one value of `spare_row` is set to 127, so Bergamot changes nothing.
    """
    max_pair = float(max_pair_sums(matrix).max())  # Rounding can add 1 to it.
    step = max(float(np.abs(matrix).max()) / INT8_MAX, max_pair / (PAIR_LIMIT - 1))
    scale = np.float32(step) or np.float32(1)
    integers = np.rint(matrix / scale).clip(-INT8_MAX, INT8_MAX).astype(np.int8)
    if spare_row is not None and np.abs(integers).max() < INT8_MAX:
        pairs = integers[spare_row].reshape(-1, 2)
        least_changed = pairs[np.argmax(pairs[:, 0].astype(int) - pairs[:, 1].clip(0))]
        least_changed[:] = INT8_MAX, min(least_changed[1], 0)
    return integers, np.full(len(matrix), scale)


def round_to_bf16(values: Floats) -> Floats:
    """Return the nearest bfloat16 values, ties to even, still stored as float32."""
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
