"""4-bit weights: a level from -7 to 7, times its group's multiplier, times its row's scale.

A level times a multiplier is at most 126, so a matrix expands to 8 bits without loss.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.quantize import Floats

TOP_LEVEL = 7
MAX_MULTIPLIER = 18
GROUP = 32
FITS = 3
NIBBLE_OFFSET = 8

Bytes = NDArray[np.uint8]


class Grid(NamedTuple):
    multipliers: Bytes  # (rows, groups)
    scale: Floats  # (rows,)

    @classmethod
    def fit(cls, matrix: Floats) -> Self:
        """Least squares, in turns: each group's best multiplier, then the row's best scale."""
        largest = np.abs(matrix).max(axis=1, keepdims=True)
        unit = np.where(largest < 1e-30, 1, largest)  # A scale must not underflow to zero.
        groups = np.pad(matrix / unit, [(0, 0), (0, -matrix.shape[1] % GROUP)])
        groups = groups.reshape(len(matrix), -1, GROUP)
        scale = np.full((len(matrix), 1, 1), 1 / (TOP_LEVEL * MAX_MULTIPLIER), dtype=np.float32)
        for _ in range(FITS):
            scaled = np.divide(groups, scale, dtype=np.float32)
            errors = [
                np.square(scaled - nearest_levels(scaled, multiplier) * multiplier).sum(axis=2)
                for multiplier in np.arange(1, MAX_MULTIPLIER + 1, dtype=np.float32)
            ]
            multipliers = (np.argmin(errors, axis=0) + 1).astype(np.float32)[:, :, None]
            integers = nearest_levels(scaled, multipliers) * multipliers
            fit, norm = ((integers * x).sum(axis=(1, 2), keepdims=True) for x in (groups, integers))
            np.divide(fit, norm, out=scale, where=norm > 0)
        return cls(multipliers[:, :, 0].astype(np.uint8), (scale[:, 0] * unit)[:, 0])

    def steps(self, inputs: int) -> Floats:
        """For each weight, the distance between its levels."""
        return _for_each_weight(self.multipliers, inputs) * self.scale[:, None]

    def pack(self, matrix: Floats) -> Bytes:
        """Two levels a byte, the first in the low half."""
        levels = nearest_levels(matrix, self.steps(matrix.shape[1]))
        nibbles = (np.pad(levels, [(0, 0), (0, matrix.shape[1] % 2)]) + NIBBLE_OFFSET).astype(
            np.uint8
        )
        return np.asarray(nibbles[:, ::2] | nibbles[:, 1::2] << 4, dtype=np.uint8)

    def expand(self, packed: Bytes, inputs: int) -> NDArray[np.int8]:
        nibbles = np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1)
        levels = nibbles[:, :inputs].view(np.int8) - NIBBLE_OFFSET
        return levels * _for_each_weight(self.multipliers, inputs).view(np.int8)

    def is_sound(self) -> bool:
        in_range = self.multipliers.min() >= 1 and self.multipliers.max() <= MAX_MULTIPLIER
        return bool(in_range and self.scale.min() > 0)


def nearest_levels(values: Floats, steps: Floats | np.float32) -> Floats:
    return np.asarray(np.rint(values / steps).clip(-TOP_LEVEL, TOP_LEVEL))


def holds_only_levels(packed: Bytes) -> bool:
    """A half of 0 would be level -8, which overflows 8 bits when it is expanded."""
    return bool((packed & 15).min() and (packed >> 4).min())


def group_count(inputs: int) -> int:
    return math.ceil(inputs / GROUP)


def _for_each_weight(multipliers: Bytes, inputs: int) -> Bytes:
    return multipliers.repeat(GROUP, axis=1)[:, :inputs]
