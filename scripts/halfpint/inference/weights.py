"""Prepare the weights and positional encodings that the PyTorch engine computes with."""

import numpy as np

from halfpint.formats.model_file import ModelFile, scale_name
from halfpint.formats.quantize import Floats, round_to_bf16
from halfpint.formats.tensor_file import Tensors
from halfpint.inference.engine import Dtype


def weights_for(model: ModelFile, dtype: Dtype) -> Tensors:
    """Return the model's tensors quantized to `dtype`, with a scale per row for every matrix."""
    if dtype == "int8" or model.is_binarized:
        return model.as_int8().tensors
    tensors = dict(model.tensors)
    for name, (rows, _) in model.matrices.items():
        if dtype == "bf16":
            tensors[name] = round_to_bf16(tensors[name])
        tensors[scale_name(name)] = np.ones(rows, dtype=np.float32)
    return tensors


def positional_encodings(length: int, width: int, positions: str = "marian") -> Floats:
    """Return the sinusoids for `Architecture.positions`: all sines, then all cosines."""
    half = width // 2
    divisor = half - 1 if positions == "marian" else half
    angles = np.arange(length)[:, None] * 10000.0 ** (-np.arange(half) / divisor)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)
