"""Read and write models and checkpoints: safetensors files with a checksummed JSON header."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_write, sorted_json

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TensorFileFormat:
    """A `TensorFileFormat` reads and writes one kind of file, such as a model or a checkpoint."""

    noun: str  # What error messages call the file.
    key: str  # The only metadata key: safetensors would write several in arbitrary order.
    version: int  # The version that is written, and the newest that can be read.
    remedy: str  # The advice that ends an error message.

    def write(
        self, path: Path, header: Mapping[str, Any], tensors: Tensors, old: Path | None = None
    ) -> None:
        """Write the file atomically. If `old` is set, the previous file moves there."""
        # safetensors silently scrambles an array that is not in C order.
        tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
        header = {**header, "format_version": self.version}
        metadata = sorted_json({**header, "sha256": _checksum(header, tensors)})
        with atomic_write(path, old) as stream:
            stream.write(safetensors.numpy.save(tensors, metadata={self.key: metadata}))

    def read(self, path: Path) -> tuple[dict[str, Any], Tensors]:
        """Return the header and tensors. Raise `HalfpintError` if the file is unusable."""
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise HalfpintError(f"{path} {problem}. Give the path of a halfpint {self.noun} file.")
        try:
            with safe_open(path, framework="numpy") as file:
                header = self._parse_header(path, file.metadata() or {})
                names = file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
        except SafetensorError:
            raise HalfpintError(
                f"{path} is cut short, damaged, or not a halfpint {self.noun} file. {self.remedy}"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise self.damaged_error(path, "its header is unreadable") from None
        if header.pop("sha256", None) != _checksum(header, tensors):
            raise self.damaged_error(path, "its checksum does not match")
        return header, tensors

    def damaged_error(self, path: Path | str, reason: str) -> HalfpintError:
        return HalfpintError(f"{path} is damaged: {reason}. {self.remedy}")

    def _parse_header(self, path: Path, metadata: Mapping[str, str]) -> dict[str, Any]:
        if self.key not in metadata:
            raise HalfpintError(
                f"{path} is a safetensors file, but not a halfpint {self.noun}. {self.remedy}"
            )
        header: dict[str, Any] = json.loads(metadata[self.key])
        if header["format_version"] > self.version:
            raise HalfpintError(
                f"{path} has format version {header['format_version']}, and this halfpint reads "
                f"up to {self.version}. Upgrade halfpint."
            )
        return header


def _checksum(header: Mapping[str, Any], tensors: Tensors) -> str:
    """Hash the header and tensors. safetensors detects a broken layout, but not a flipped bit."""
    digest = hashlib.sha256(sorted_json(header).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(sorted_json([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.data)
    return digest.hexdigest()
