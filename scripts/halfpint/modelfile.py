"""A model as it is stored: all that translation needs, in one file. See docs/model-format.md."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from halfpint.architecture import Architecture
from halfpint.quantize import LEVELS, Scales, round_per_tensor, round_to_int8
from halfpint.shortlist import Shortlist
from halfpint.tensorfile import Format, Tensors
from halfpint.vocab import UNKNOWN, Vocabulary

FORMAT = Format(
    noun="model",
    key="halfpint",
    version=2,
    remedy="Use a whole copy of a model that halfpint wrote, such as model.int8.safetensors.",
)

Kind = Literal["fp32", "qat8", "int8"]
EMBEDDING = "embedding.weight"
UNDETERMINED = "und"  # The language of an imported model that names none.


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
    scales: Scales = "row"  # What its 8-bit matrices have, or will have, one scale for.
    shortlist: Shortlist | None = None

    def __post_init__(self) -> None:
        """No model exists, to be run or saved, unless its tensors are sound."""
        if self.kind not in get_args(Kind):
            raise ValueError(f"unknown kind {self.kind!r}")
        if len(self.vocabulary) != self.architecture.vocab_size:
            raise ValueError("the vocabulary does not fit the architecture")
        if self.scales not in get_args(Scales):
            raise ValueError(f"unknown scales {self.scales!r}")
        if self.shortlist and self.shortlist.vocab_size != self.architecture.vocab_size:
            raise ValueError("the shortlist does not fit the vocabulary")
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

    @property
    def format_version(self) -> int:
        """The lowest that holds this model, so that the most releases can read its file."""
        newer = self.shortlist or self.scales != "row" or self.architecture.activation != "relu"
        return 2 if newer else 1

    @property
    def shortlist_bytes(self) -> int:
        return self.shortlist.nbytes if self.shortlist else 0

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
                spare_row = UNKNOWN if name == EMBEDDING else None
                tensors[name], tensors[scale_name(name)] = (
                    round_to_int8(tensor)
                    if self.scales == "row"
                    else round_per_tensor(tensor, spare_row)
                )
        return replace(self, kind="int8", tensors=tensors)

    def as_fp32(self) -> Self:
        """This model as a start for more training. 8-bit matrices become the floats they mean."""
        tensors = {name: self.tensors[name] for name in self.architecture.shapes()}
        for name, tensor in tensors.items():
            if tensor.dtype == np.int8:
                tensors[name] = tensor * self.tensors[scale_name(name)][:, None]
        return replace(self, kind="fp32", tensors=tensors, finetuned=False, scales="row")

    def save(self, path: Path) -> None:
        header: dict[str, object] = {
            "kind": self.kind,
            "architecture": self.architecture.stored(),
            "languages": {"source": self.source_language, "target": self.target_language},
            "selected_update": self.selected_update,
            "finetuned": self.finetuned,
        }
        tensors = self.tensors | {"vocabulary": np.frombuffer(self.vocabulary.serialized, np.uint8)}
        if self.scales != "row":
            header["scales"] = self.scales
        if self.shortlist:
            header["shortlist_first"] = self.shortlist.first
            tensors["shortlist.offsets"] = self.shortlist.offsets
            tensors["shortlist.targets"] = self.shortlist.targets
        replace(FORMAT, version=self.format_version).write(path, header, tensors)

    @classmethod
    def load(cls, path: Path) -> Self:
        header, tensors = FORMAT.read(path)
        try:
            shortlist = None
            if "shortlist_first" in header:
                lists = tensors.pop("shortlist.offsets"), tensors.pop("shortlist.targets")
                shortlist = Shortlist(header["shortlist_first"], *lists)
            return cls(
                kind=header["kind"],
                architecture=Architecture(**header["architecture"]),
                vocabulary=Vocabulary(tensors.pop("vocabulary").tobytes()),
                source_language=header["languages"]["source"],
                target_language=header["languages"]["target"],
                tensors=tensors,
                selected_update=header["selected_update"],
                finetuned=header["finetuned"],
                scales=header.get("scales", "row"),
                shortlist=shortlist,
            )
        except KeyError as missing:
            raise FORMAT.damaged(path, f"it lacks {missing}") from None
        except (ValueError, TypeError) as error:
            raise FORMAT.damaged(path, str(error)) from None
        except RuntimeError:
            raise FORMAT.damaged(path, "its vocabulary is unreadable") from None
