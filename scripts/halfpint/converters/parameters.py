"""A model's tensors under Marian's names, and in its shapes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import EMBEDDING, ModelFile, scale_name
from halfpint.formats.quantize import Floats, quantize_per_row
from halfpint.formats.tensor_file import Tensors

ALPHA_SUFFIX = "_QuantMultA"

_ATTENTION = {"query": "q", "key": "k", "value": "v", "output": "o"}
_PARTS = _ATTENTION | {"expand": "1", "contract": "2", "candidate": "", "gate": "f"}


class Quantized(NamedTuple):
    """It stands for `integers / multiplier`."""

    integers: NDArray[np.int8]
    multiplier: float


Parameters = dict[str, Floats | Quantized]


def marian_name(name: str, decoder: str) -> str:
    if name.startswith("embedding."):
        return "Wemb" if name == EMBEDDING else "decoder_ff_logit_out_b"
    stack, layer, block, part, kind = name.split(".")
    history = "rnn" if decoder == "ssru" else "self"
    block = {"attention": "self", "history": history, "feed_forward": "ffn"}.get(block, block)
    prefix = f"{stack}_l{int(layer) + 1}_{block}"
    if part == "norm":
        owner = "ffn" if block in ("ffn", "rnn") else "Wo"
        return f"{prefix}_{owner}_ln_{'scale' if kind == 'weight' else 'bias'}"
    return f"{prefix}_{'W' if kind == 'weight' else 'b'}{_PARTS[part]}"


def to_marian(model: ModelFile) -> Parameters:
    """Each 8-bit matrix must have one scale."""
    parameters: Parameters = {}
    for name in model.architecture.shapes():
        tensor = model.tensors[name]
        values = np.atleast_2d(tensor.T if _is_transposed(name, tensor.shape) else tensor)
        parameters[marian_name(name, model.architecture.decoder)] = (
            Quantized(values, 1 / float(model.tensors[scale_name(name)][0]))
            if tensor.dtype == np.int8
            else values
        )
    return parameters


def from_marian(parameters: Parameters, shape: Architecture) -> Tensors:
    """If any matrix is 8-bit, all become so: Marian's own 8-bit files have float embeddings."""
    left = {name: value for name, value in parameters.items() if not name.endswith(ALPHA_SUFFIX)}
    binarized = any(isinstance(value, Quantized) for value in left.values())
    tensors: Tensors = {}
    for name, size in shape.shapes().items():
        theirs = marian_name(name, shape.decoder)
        if (value := left.pop(theirs, None)) is None:
            raise ValueError(f"it lacks {theirs}, which its options call for")
        array = value.integers if isinstance(value, Quantized) else value
        own = array.T if _is_transposed(name, size) else array
        if own.shape not in (size, (1, *size)):
            raise ValueError(f"{theirs} has the shape {array.shape}, which its options rule out")
        tensors[name] = np.ascontiguousarray(own.reshape(size))
        if not np.isfinite(own).all():
            raise ValueError(f"{theirs} holds NaN or infinity")
        if isinstance(value, Quantized):
            tensors[scale_name(name)] = np.full(size[0], 1 / value.multiplier, dtype=np.float32)
        elif binarized and len(size) == 2:
            tensors[name], tensors[scale_name(name)] = quantize_per_row(tensors[name])
    if left:
        raise ValueError(f"it holds {min(left)!r}, for which halfpint's model has no place")
    return tensors


def _is_transposed(name: str, size: tuple[int, ...]) -> bool:
    return len(size) == 2 and name != EMBEDDING
