"""A model as it is stored: all that translation needs, in one file. See docs/model-format.md."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from halfpint.architecture import Architecture
from halfpint.quantize import LEVELS, round_to_int8
from halfpint.tensorfile import Format, Tensors
from halfpint.vocab import Vocabulary

FORMAT = Format(
    noun="model",
    key="halfpint",
    version=1,
    remedy="Use a whole copy of a model that halfpint wrote, such as model.int8.safetensors.",
)

Kind = Literal["fp32", "qat8", "int8"]


def scale_name(matrix: str) -> str:
    return matrix.removesuffix("weight") + "scale"


@dataclass(frozen=True)
class ModelFile:
    kind: Kind
    architecture: Architecture
    vocabulary: Vocabulary
    source_language: str
    target_language: str
    tensors: Tensors
    selected_update: int = 0
    finetuned: bool = False
    format_version: int = FORMAT.version  # As it was read. Saving always writes the newest.

    def __post_init__(self) -> None:
        """No model exists, to be run or saved, unless its tensors are sound."""
        if self.kind not in get_args(Kind):
            raise ValueError(f"unknown kind {self.kind!r}")
        if len(self.vocabulary) != self.architecture.vocab_size:
            raise ValueError("the vocabulary does not fit the architecture")
        expected = self._layout()
        if misfits := expected.keys() ^ self.tensors.keys():
            raise ValueError(f"tensor {min(misfits)} is missing or unexpected")
        for name, tensor in self.tensors.items():
            if (tensor.dtype.name, tensor.shape) != expected[name]:
                raise ValueError(f"tensor {name} has the wrong type or shape")
            if not np.isfinite(tensor).all():
                raise ValueError(f"tensor {name} holds NaN or infinity")
            if tensor.dtype == np.int8 and tensor.min() < -LEVELS:
                raise ValueError(f"tensor {name} holds -128")

    def _layout(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        layout: dict[str, tuple[str, tuple[int, ...]]] = {}
        for name, shape in self.architecture.shapes().items():
            if self.kind == "int8" and len(shape) == 2:
                layout[name] = ("int8", shape)
                layout[scale_name(name)] = ("float32", shape[:1])
            else:
                layout[name] = ("float32", shape)
        return layout

    def binarized(self) -> Self:
        """This model with 8-bit matrices. Biases and norms stay as they are."""
        if self.kind == "int8":
            return self
        tensors = dict(self.tensors)
        for name, tensor in self.tensors.items():
            if tensor.ndim == 2:
                tensors[name], tensors[scale_name(name)] = round_to_int8(tensor)
        return replace(self, kind="int8", tensors=tensors)

    def as_fp32(self) -> Self:
        """This model as a start for more training. 8-bit matrices become the floats they mean."""
        tensors = {name: self.tensors[name] for name in self.architecture.shapes()}
        for name, tensor in tensors.items():
            if tensor.dtype == np.int8:
                tensors[name] = tensor * self.tensors[scale_name(name)][:, None]
        return replace(self, kind="fp32", tensors=tensors, finetuned=False)

    def save(self, path: Path) -> None:
        header = {
            "kind": self.kind,
            "architecture": asdict(self.architecture),
            "languages": {"source": self.source_language, "target": self.target_language},
            "selected_update": self.selected_update,
            "finetuned": self.finetuned,
        }
        vocabulary = np.frombuffer(self.vocabulary.serialized, dtype=np.uint8)
        FORMAT.write(path, header, {**self.tensors, "vocabulary": vocabulary})

    @classmethod
    def load(cls, path: Path) -> Self:
        header, tensors = FORMAT.read(path)
        try:
            return cls(
                kind=header["kind"],
                architecture=Architecture(**header["architecture"]),
                vocabulary=Vocabulary(tensors.pop("vocabulary").tobytes()),
                source_language=header["languages"]["source"],
                target_language=header["languages"]["target"],
                tensors=tensors,
                selected_update=header["selected_update"],
                finetuned=header["finetuned"],
                format_version=header["format_version"],
            )
        except KeyError as missing:
            raise FORMAT.damaged(path, f"it lacks {missing}") from None
        except (ValueError, TypeError) as error:
            raise FORMAT.damaged(path, str(error)) from None
        except RuntimeError:
            raise FORMAT.damaged(path, "its vocabulary is unreadable") from None
