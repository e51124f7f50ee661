"""Marian's float32 `.npz`."""

import io
import math
import zipfile
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from halfpint.converters.options import ITEM
from halfpint.converters.parameters import Parameters
from halfpint.converters.streams import MAX_MODEL_BYTES, require_at_most


def write(parameters: Parameters, options: bytes) -> bytes:
    # Marian aborts on a compressed archive, and Bergamot misreads an array in Fortran order.
    arrays: dict[str, Any] = {
        name: np.ascontiguousarray(value) for name, value in parameters.items()
    }
    arrays[ITEM] = np.frombuffer(options, dtype=np.int8)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def read(stream: io.BufferedIOBase) -> tuple[Parameters, bytes | None]:
    if stream.read(2) != b"PK":
        raise ValueError("it is not a NumPy archive")
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            require_at_most(sum(member.file_size for member in members), MAX_MODEL_BYTES)
            arrays = {
                member.filename.removesuffix(".npy"): _array(archive.open(member), member)
                for member in members
            }
    except zipfile.BadZipFile:
        raise ValueError("the archive is cut short or damaged") from None
    except (RuntimeError, OSError, TokenError, SyntaxError, TypeError):
        raise ValueError("the archive is damaged") from None
    options = arrays[ITEM].tobytes() if ITEM in arrays else None
    parameters: Parameters = {}
    for name, array in arrays.items():
        if name.startswith("special:"):
            continue
        if array.dtype.kind != "f":
            raise ValueError(f"{name!r} holds {array.dtype.name}, not floats")
        with np.errstate(over="ignore"):  # Infinity is refused later, by name.
            parameters[name] = array.astype(np.float32, copy=False)
    return parameters, options


def _array(stream: IO[bytes], member: zipfile.ZipInfo) -> NDArray[Any]:
    """`numpy.load` would allocate whatever a header claims."""
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if dtype.kind not in "fiu":
        raise ValueError(f"{member.filename!r} is not an array of numbers")
    if math.prod(max(size, 1) for size in shape) * dtype.itemsize > member.file_size:
        raise EOFError
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
