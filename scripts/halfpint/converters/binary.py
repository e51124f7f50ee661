"""Marian's `.bin` container, with float32 and 8-bit items."""

import math
import struct
from io import BufferedIOBase
from typing import Literal

import numpy as np

from halfpint.converters.options import ITEM, UnsupportedError
from halfpint.converters.parameters import ALPHA_SUFFIX, Parameters, Quantized
from halfpint.converters.streams import MAX_MODEL_BYTES, require_at_most, take
from halfpint.formats.quantize import Floats

VERSION = 1
ALIGNMENT = 256
FLOAT32, BYTES, BERGAMOT_INT8, MARIAN_INT8 = 0x404, 0x101, 0x4101, 0x10001
MAX_ITEMS, MAX_NAME_BYTES, MAX_AXES = 10_000, 256, 4

_HEADER = struct.Struct("<4Q")  # The name's length, type, number of axes, and the data's length.


def write(parameters: Parameters, options: bytes) -> bytes:
    items = [(name, *_encoded(name, value)) for name, value in sorted(parameters.items())]
    items.append((ITEM, BYTES, (len(options),), options))  # Last, as it alone is not padded.
    head = struct.pack("<2Q", VERSION, len(items))
    for name, code, shape, data in items:
        head += _HEADER.pack(len(name) + 1, code, len(shape), len(data))
    head += b"".join(f"{name}\0".encode() for name, *_ in items)
    head += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items)
    gap = ALIGNMENT - (len(head) + 8) % ALIGNMENT
    return b"".join([head, struct.pack("<Q", gap), bytes(gap), *(data for *_, data in items)])


def read(stream: BufferedIOBase) -> tuple[Parameters, bytes | None]:
    version, count = struct.unpack("<2Q", take(stream, 16))
    if version != VERSION or count > MAX_ITEMS:
        raise ValueError("it is not a Marian model")
    headers = list(_HEADER.iter_unpack(take(stream, count * _HEADER.size)))
    if any(length > MAX_NAME_BYTES or axes > MAX_AXES for length, _, axes, _ in headers):
        raise ValueError("its header is damaged")
    require_at_most(sum(size for *_, size in headers), MAX_MODEL_BYTES)
    names = [take(stream, length)[:-1].decode(errors="replace") for length, *_ in headers]
    shapes = [struct.unpack(f"<{axes}I", take(stream, 4 * axes)) for _, _, axes, _ in headers]
    (gap,) = struct.unpack("<Q", take(stream, 8))
    if gap > ALIGNMENT or len(set(names)) < count:
        raise ValueError("its header is damaged")
    take(stream, gap)

    parameters: Parameters = {}
    options = None
    for name, shape, (_, code, _, size) in zip(names, shapes, headers, strict=True):
        data = take(stream, size)
        if name == ITEM:
            options = data[: math.prod(shape)]
        elif not name.startswith("special:") and not name.endswith(ALPHA_SUFFIX):
            parameters[name] = _decoded(name, code, shape, data)
    stream.read(1)  # Only at its end does gzip compare its checksum.
    return parameters, options


def _encoded(name: str, value: Floats | Quantized) -> tuple[int, tuple[int, ...], bytes]:
    if isinstance(value, Quantized):
        code, shape = BERGAMOT_INT8, value.integers.shape
        data = value.integers.tobytes(_order(name)) + struct.pack("<f", value.multiplier)
    else:
        code, shape, data = FLOAT32, value.shape, value.astype("<f4").tobytes()
    return code, shape, data + bytes(-len(data) % ALIGNMENT)


def _decoded(name: str, code: int, shape: tuple[int, ...], data: bytes) -> Floats | Quantized:
    if code not in (FLOAT32, BERGAMOT_INT8, MARIAN_INT8):
        raise UnsupportedError(
            f"{name!r} has the type {code:#x}, and halfpint reads only float32 and intgemm8. "
            "Import the .npz that it was converted from"
        )
    count = math.prod(shape)
    if len(data) < (4 * count if code == FLOAT32 else count + 4):
        raise ValueError(f"{name!r} has less data than its shape needs")
    if code == FLOAT32:
        return np.frombuffer(data, "<f4", count).reshape(shape)
    (multiplier,) = struct.unpack_from("<f", data, count)
    integers = np.frombuffer(data, np.int8, count).reshape(shape, order=_order(name))
    if not 1e-30 < multiplier < math.inf:
        raise ValueError(f"{name!r} has the multiplier {multiplier}")
    return Quantized(integers, multiplier)


def _order(name: str) -> Literal["C", "F"]:
    """8-bit matrices lie transposed, except for the embeddings."""
    return "C" if "Wemb" in name else "F"
