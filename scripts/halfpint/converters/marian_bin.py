"""Read and write Marian's `.bin` model format, with float32 and 8-bit items."""

import math
import struct
from io import BufferedIOBase
from typing import Literal

import numpy as np

from halfpint.converters.options import OPTIONS_ITEM
from halfpint.converters.parameters import ALPHA_SUFFIX, Parameter, Parameters, Quantized
from halfpint.converters.safe_reading import UnsupportedError, check_size, read_exactly

VERSION = 1
ALIGNMENT = 256
MAX_ITEMS = 10_000
MAX_NAME_BYTES = 256
MAX_AXES = 4

# An item is a named array in the file. These are Marian's codes for its type.
FLOAT32 = 0x404
BYTES = 0x101
BERGAMOT_INT8 = 0x4101
MARIAN_INT8 = 0x10001

_HEADER = struct.Struct("<4Q")  # An item's name length, type, number of axes and data length.


def serialize(parameters: Parameters, options: bytes) -> bytes:
    items = [(name, *_encode_item(name, value)) for name, value in sorted(parameters.items())]
    items.append((OPTIONS_ITEM, BYTES, (len(options),), options))  # Last: it alone is not padded.
    header = struct.pack("<2Q", VERSION, len(items))
    for name, item_type, shape, data in items:
        header += _HEADER.pack(len(name) + 1, item_type, len(shape), len(data))
    header += b"".join(f"{name}\0".encode() for name, *_ in items)
    header += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items)
    gap = ALIGNMENT - (len(header) + 8) % ALIGNMENT
    return b"".join([header, struct.pack("<Q", gap), bytes(gap), *(data for *_, data in items)])


def read(stream: BufferedIOBase) -> tuple[Parameters, bytes | None]:
    """Return a model's parameters and its YAML options, checking each size before reading."""
    version, count = struct.unpack("<2Q", read_exactly(stream, 16))
    if version != VERSION or count > MAX_ITEMS:
        raise ValueError("it is not a Marian model")
    headers = list(_HEADER.iter_unpack(read_exactly(stream, count * _HEADER.size)))
    if any(length > MAX_NAME_BYTES or axes > MAX_AXES for length, _, axes, _ in headers):
        raise ValueError("its header is damaged")
    check_size(sum(size for *_, size in headers))
    names = [read_exactly(stream, length)[:-1].decode(errors="replace") for length, *_ in headers]
    shapes = [struct.unpack(f"<{axes}I", read_exactly(stream, 4 * axes)) for *_, axes, _ in headers]
    (gap,) = struct.unpack("<Q", read_exactly(stream, 8))
    if gap > ALIGNMENT or len(set(names)) < count:
        raise ValueError("its header is damaged")
    read_exactly(stream, gap)

    parameters: Parameters = {}
    options = None
    for name, shape, (_, item_type, _, size) in zip(names, shapes, headers, strict=True):
        data = read_exactly(stream, size)
        if name == OPTIONS_ITEM:
            options = data[: math.prod(shape)]
        elif not name.startswith("special:") and not name.endswith(ALPHA_SUFFIX):
            parameters[name] = _decode_item(name, item_type, shape, data)
    return parameters, options


def _encode_item(name: str, value: Parameter) -> tuple[int, tuple[int, ...], bytes]:
    """Return a parameter's item type, shape and padded data."""
    if isinstance(value, Quantized):
        item_type, shape = BERGAMOT_INT8, value.integers.shape
        data = value.integers.tobytes(_memory_order(name)) + struct.pack("<f", value.multiplier)
    else:
        item_type, shape, data = FLOAT32, value.shape, value.astype("<f4").tobytes()
    return item_type, shape, data + bytes(-len(data) % ALIGNMENT)


def _decode_item(name: str, item_type: int, shape: tuple[int, ...], data: bytes) -> Parameter:
    if item_type not in (FLOAT32, BERGAMOT_INT8, MARIAN_INT8):
        raise UnsupportedError(
            f"{name!r} has the type {item_type:#x}, and halfpint reads only float32 and intgemm8. "
            "Import the .npz that it was converted from"
        )
    count = math.prod(shape)
    if len(data) < (4 * count if item_type == FLOAT32 else count + 4):
        raise ValueError(f"{name!r} has less data than its shape needs")
    if item_type == FLOAT32:
        return np.frombuffer(data, "<f4", count).reshape(shape)
    (multiplier,) = struct.unpack_from("<f", data, count)
    integers = np.frombuffer(data, np.int8, count).reshape(shape, order=_memory_order(name))
    if not 1e-30 < multiplier < math.inf:  # The scale, its reciprocal, must fit float32.
        raise ValueError(f"{name!r} has the multiplier {multiplier}")
    return Quantized(integers, multiplier)


def _memory_order(name: str) -> Literal["C", "F"]:
    """Return an 8-bit matrix's order in the file: column-major, except for the embeddings."""
    return "C" if "Wemb" in name else "F"
