"""Read and write Marian's float32 `.npz` model format."""

import io
import math
import zipfile
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from halfpint.converters.options import OPTIONS_ITEM
from halfpint.converters.parameters import Parameters
from halfpint.converters.safe_reading import check_size


def serialize(parameters: Parameters, options: bytes) -> bytes:
    # Marian aborts on a compressed archive, and Bergamot misreads an array in Fortran order.
    arrays: dict[str, Any] = {key: np.ascontiguousarray(value) for key, value in parameters.items()}
    arrays[OPTIONS_ITEM] = np.frombuffer(options, dtype=np.int8)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def read(stream: io.BufferedIOBase) -> tuple[Parameters, bytes | None]:
    """Return a model's parameters and its YAML options, checking each size before reading."""
    if stream.read(2) != b"PK":
        raise ValueError("it is not a NumPy archive")
    try:
        with zipfile.ZipFile(stream) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            arrays = dict(_read_array(archive, member) for member in archive.infolist())
    except zipfile.BadZipFile:
        raise ValueError("the archive is truncated or damaged") from None
    except (RuntimeError, OSError, TokenError, SyntaxError, TypeError):
        raise ValueError("the archive is damaged") from None
    parameters: Parameters = {}
    for name, array in arrays.items():
        if name.startswith("special:"):
            continue
        if array.dtype.kind != "f":
            raise ValueError(f"{name!r} holds {array.dtype.name}, not floats")
        with np.errstate(over="ignore"):  # `from_marian` rejects infinity, and names the tensor.
            parameters[name] = array.astype(np.float32, copy=False)
    return parameters, arrays[OPTIONS_ITEM].tobytes() if OPTIONS_ITEM in arrays else None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[str, NDArray[Any]]:
    """Return an array's name and values. `numpy.load` would allocate whatever its header claims."""
    stream = archive.open(member)
    is_v1 = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_v1 else npy.read_array_header_2_0)(stream)
    if dtype.kind not in "fiu":
        raise ValueError(f"{member.filename!r} is not an array of numbers")
    if math.prod(max(size, 1) for size in shape) * dtype.itemsize > member.file_size:
        raise EOFError
    stream.seek(0)
    return member.filename.removesuffix(".npy"), npy.read_array(stream, allow_pickle=False)
