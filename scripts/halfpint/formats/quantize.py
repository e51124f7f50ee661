"""The rounding rules, in numpy. `model.quantized` and the native engine follow them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

LEVELS = 127
# Without VNNI, Bergamot adds two neighbouring weights' products with bytes up to 254 in 16 bits.
PAIR_LIMIT = 32_767 // 254

Scales = Literal["row", "tensor"]
Floats = NDArray[np.float32]


def quantize_per_row(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Each row as integers from -127 to 127, and the scale that turns them back."""
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    largest[largest == 0] = LEVELS  # An all-zero row gets scale 1, not 0/0.
    integers = np.rint(matrix * LEVELS / largest).clip(-LEVELS, LEVELS)
    return integers.astype(np.int8), largest[:, 0] / LEVELS


def largest_pairs(matrix: NDArray[np.float32 | np.int8]) -> Floats:
    """In each row, the largest magnitude of a sum of columns 2k and 2k + 1."""
    pairs = np.abs(matrix[:, :-1:2].astype(np.float32) + matrix[:, 1::2])
    return np.asarray(pairs.max(axis=1, initial=0))


def quantize_per_tensor(
    matrix: Floats, spare_row: int | None = None
) -> tuple[NDArray[np.int8], Floats]:
    """One scale for every row, coarse enough that no pair of integers passes `PAIR_LIMIT`.

    Bergamot stretches an embedding table until it reaches 127. If this one does not, a value of
    `spare_row` is set to that, and the others then stay as they are.
    """
    # Rounding can add 1 to a pair.
    pair = float(largest_pairs(matrix).max())
    step = max(float(np.abs(matrix).max()) / LEVELS, pair / (PAIR_LIMIT - 1))
    scale = np.float32(step) or np.float32(1)
    integers = np.rint(matrix / scale).clip(-LEVELS, LEVELS).astype(np.int8)
    if spare_row is not None and np.abs(integers).max() < LEVELS:
        pairs = integers[spare_row].reshape(-1, 2)
        nearest = pairs[np.argmax(pairs[:, 0].astype(int) - pairs[:, 1].clip(0))]
        nearest[:] = LEVELS, min(nearest[1], 0)
    return integers, np.full(len(matrix), scale)


def round_to_bf16(values: Floats) -> Floats:
    """The nearest bfloat16 values, ties to even, still stored as float32."""
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
