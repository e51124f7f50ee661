"""Quantize weights to 4 bits: weight = level (-7 to 7) × group multiplier × row scale.

A level times a multiplier is at most 126, so a matrix unpacks to int8 without loss.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.quantize import Floats

MAX_LEVEL = 7
MAX_MULTIPLIER = 18
GROUP_SIZE = 32
FIT_ITERATIONS = 3
NIBBLE_OFFSET = 8  # A level is stored as an unsigned nibble, from 1 to 15.

Bytes = NDArray[np.uint8]


class Grid(NamedTuple):
    """A `Grid` holds one matrix's quantization parameters, which fix the values it can store."""

    multipliers: Bytes  # (rows, groups)
    scale: Floats  # (rows,)

    @classmethod
    def fit(cls, matrix: Floats) -> Self:
        """Return the grid that alternating least squares finds: multipliers, then row scales."""
        max_abs = np.abs(matrix).max(axis=1, keepdims=True)
        row_unit = np.where(max_abs < 1e-30, 1, max_abs)  # A scale must not underflow to zero.
        groups = np.pad(matrix / row_unit, [(0, 0), (0, -matrix.shape[1] % GROUP_SIZE)])
        groups = groups.reshape(len(matrix), -1, GROUP_SIZE)
        scale = np.full((len(matrix), 1, 1), 1 / (MAX_LEVEL * MAX_MULTIPLIER), dtype=np.float32)
        for _ in range(FIT_ITERATIONS):
            scaled = np.divide(groups, scale, dtype=np.float32)
            errors = [
                np.square(scaled - nearest_levels(scaled, multiplier) * multiplier).sum(axis=2)
                for multiplier in np.arange(1, MAX_MULTIPLIER + 1, dtype=np.float32)
            ]
            multipliers = (np.argmin(errors, axis=0) + 1).astype(np.float32)[:, :, None]
            integers = nearest_levels(scaled, multipliers) * multipliers
            dot, norm = ((integers * x).sum(axis=(1, 2), keepdims=True) for x in (groups, integers))
            np.divide(dot, norm, out=scale, where=norm > 0)
        return cls(multipliers[:, :, 0].astype(np.uint8), (scale[:, 0] * row_unit)[:, 0])

    def steps(self, inputs: int) -> Floats:
        """Return each weight's quantization step, for a matrix with `inputs` columns."""
        return _repeat_per_weight(self.multipliers, inputs) * self.scale[:, None]

    def pack(self, matrix: Floats) -> Bytes:
        """Quantize `matrix`, and pack two levels per byte, the first in the low nibble."""
        levels = nearest_levels(matrix, self.steps(matrix.shape[1]))
        levels = np.pad(levels, [(0, 0), (0, matrix.shape[1] % 2)])
        nibbles = (levels + NIBBLE_OFFSET).astype(np.uint8)
        return np.asarray(nibbles[:, ::2] | nibbles[:, 1::2] << 4, dtype=np.uint8)

    def unpack(self, packed: Bytes, inputs: int) -> NDArray[np.int8]:
        """Return the packed matrix as int8: each level times its group's multiplier."""
        nibbles = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1)
        levels = nibbles[:, :inputs].view(np.int8) - NIBBLE_OFFSET
        return levels * _repeat_per_weight(self.multipliers, inputs).view(np.int8)

    def is_valid(self) -> bool:
        in_range = self.multipliers.min() >= 1 and self.multipliers.max() <= MAX_MULTIPLIER
        return bool(in_range and self.scale.min() > 0)


def nearest_levels(values: Floats, steps: Floats | np.float32) -> Floats:
    return np.asarray(np.rint(values / steps).clip(-MAX_LEVEL, MAX_LEVEL))


def has_valid_levels(packed: Bytes) -> bool:
    """Return whether no nibble is 0. That would be level -8, which overflows int8 when unpacked."""
    return bool((packed & 15).min() and (packed >> 4).min())


def _repeat_per_weight(multipliers: Bytes, inputs: int) -> Bytes:
    return multipliers.repeat(GROUP_SIZE, axis=1)[:, :inputs]
