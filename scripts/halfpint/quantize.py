"""The rounding rules, in numpy. `model.quantized` and the native engine follow them."""

import numpy as np
from numpy.typing import NDArray

LEVELS = 127

Floats = NDArray[np.float32]


def round_to_int8(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Each row as integers from -127 to 127, and the scale that turns them back."""
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    largest[largest == 0] = LEVELS  # An all-zero row gets scale 1, not 0/0.
    integers = np.rint(matrix * LEVELS / largest).clip(-LEVELS, LEVELS)
    return integers.astype(np.int8), largest[:, 0] / LEVELS


def round_to_bf16(values: Floats) -> Floats:
    """The nearest bfloat16 values, ties to even, still stored as float32."""
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
