"""Convert a model's tensors to and from Marian's names and shapes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, ModelFile, scale_name
from halfpint.formats.quantize import Floats, quantize_per_row
from halfpint.formats.tensor_file import Tensors

ALPHA_SUFFIX = "_QuantMultA"  # An alpha is Bergamot's static multiplier for a matrix's input.

_ATTENTION = {"query": "q", "key": "k", "value": "v", "output": "o"}
_PART_SUFFIXES = _ATTENTION | {"expand": "1", "contract": "2", "candidate": "", "gate": "f"}


class Quantized(NamedTuple):
    """An 8-bit Marian matrix represents `integers / multiplier`."""

    integers: NDArray[np.int8]
    multiplier: float


Parameter = Floats | Quantized
Parameters = dict[str, Parameter]  # By Marian's names.


def marian_name(name: str, architecture: Architecture) -> str:
    """Return Marian's name for a tensor of a model with this architecture."""
    if name == EMBEDDING:
        return "Wemb" if architecture.source_embedding == "tied" else "decoder_Wemb"
    if "embedding." in name:
        return "encoder_Wemb" if name == SOURCE_EMBEDDING else "decoder_ff_logit_out_b"
    stack, layer, block, part, kind = name.split(".")
    history = "rnn" if architecture.decoder == "ssru" else "self"
    block = {"attention": "self", "history": history, "feed_forward": "ffn"}.get(block, block)
    prefix = f"{stack}_l{int(layer) + 1}_{block}"
    if part == "norm":
        infix = "ffn" if block in ("ffn", "rnn") else "Wo"
        return f"{prefix}_{infix}_ln_{'scale' if kind == 'weight' else 'bias'}"
    return f"{prefix}_{'W' if kind == 'weight' else 'b'}{_PART_SUFFIXES[part]}"


def to_marian(model: ModelFile) -> Parameters:
    """Return a model's tensors as Marian's parameters. Each 8-bit matrix must have one scale."""
    parameters: Parameters = {}
    for name in model.architecture.shapes():
        tensor = model.tensors[name]
        values = np.atleast_2d(tensor.T if _is_transposed(name, tensor.shape) else tensor)
        key = marian_name(name, model.architecture)
        if tensor.dtype == np.int8:
            parameters[key] = Quantized(values, 1 / float(model.tensors[scale_name(name)][0]))
        else:
            parameters[key] = values
    return parameters


def from_marian(parameters: Parameters, architecture: Architecture) -> Tensors:
    """Return Marian's parameters as tensors, checking that they match the architecture exactly."""
    unused = {name: value for name, value in parameters.items() if not name.endswith(ALPHA_SUFFIX)}
    is_binarized = any(isinstance(value, Quantized) for value in unused.values())
    tensors: Tensors = {}
    for name, shape in architecture.shapes().items():
        key = marian_name(name, architecture)
        if (value := unused.pop(key, None)) is None:
            raise ValueError(f"it lacks {key}, which its options call for")
        array = value.integers if isinstance(value, Quantized) else value
        if name == SOURCE_EMBEDDING:  # It may have another number of rows than the target's.
            shape = (*array.shape[:1], shape[1])
        tensor = array.T if _is_transposed(name, shape) else array
        if tensor.shape not in (shape, (1, *shape)):
            raise ValueError(f"{key} has the shape {array.shape}, which its options rule out")
        if not np.isfinite(tensor).all():
            raise ValueError(f"{key} holds NaN or infinity")
        tensors[name] = np.ascontiguousarray(tensor.reshape(shape))
        if isinstance(value, Quantized):
            tensors[scale_name(name)] = np.full(shape[0], 1 / value.multiplier, dtype=np.float32)
        elif is_binarized and len(shape) == 2:  # Marian leaves the embeddings in float32.
            tensors[name], tensors[scale_name(name)] = quantize_per_row(tensors[name])
    if unused:
        raise ValueError(f"it holds {min(unused)!r}, which halfpint's model does not have")
    return tensors


def _is_transposed(name: str, shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and name not in (EMBEDDING, SOURCE_EMBEDDING)
