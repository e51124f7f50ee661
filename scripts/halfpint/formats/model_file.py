"""Load, save and quantize a model file. See docs/reference/model-format.md."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from halfpint.formats.architecture import Architecture, Shapes
from halfpint.formats.int4 import GROUP_SIZE, Grid, has_valid_levels
from halfpint.formats.quantize import INT8_MAX, Scales, quantize_per_row, quantize_per_tensor
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.tensor_file import TensorFileFormat, Tensors
from halfpint.formats.variants import Bits
from halfpint.formats.vocabulary import UNKNOWN, Vocabulary
from halfpint.utils.errors import HalfpintError

FORMAT = TensorFileFormat(
    noun="model",
    key="halfpint",
    version=5,
    remedy="Use a whole copy of a model that halfpint wrote, such as model.int8.safetensors.",
)
VERSION_4_FIELDS = {"positions", "source_embedding", "start"}
# A release that does not know these ignores them, so they need no format version.
TRAINING_FLAGS = ("guided_alignment", "placeholders", "inline_terms")

Kind = Literal["fp32", "qat8", "int8", "qat4", "int4"]
EMBEDDING, SOURCE_EMBEDDING = "embedding.weight", "source_embedding.weight"
UNDETERMINED = "und"  # The language of an imported model that does not state one.
MULTIPLE = "mul"  # The target language of a model that has several, until one is chosen.


def scale_name(matrix: str) -> str:
    return matrix.removesuffix("weight") + "scale"


def multipliers_name(matrix: str) -> str:
    return matrix.removesuffix("weight") + "multipliers"


@dataclass(frozen=True)
class ModelFile:
    """A `ModelFile` is a model in memory. Kinds fp32, qat8 and qat4 all hold float weights."""

    kind: Kind
    architecture: Architecture
    vocabulary: Vocabulary
    source_language: str
    target_language: str
    tensors: Tensors
    selected_update: int = 0
    finetuned: bool = False
    scales: Scales = "row"  # Whether int8 matrices have one scale per row or per tensor.
    shortlist: Shortlist | None = None
    licence: str | None = None  # That of the published model which it comes from.
    guided_alignment: bool = False  # Whether one attention head was trained to align words.
    # What augmentation has taught it to take in a source: placeholder pieces, and inline terms.
    placeholders: bool = False
    inline_terms: bool = False
    term_endings: tuple[tuple[str, str], ...] = ()  # How it has learned to inflect those terms.

    def __post_init__(self) -> None:
        """Raise `ValueError` for an invalid model, so that none can be run or saved."""
        if self.kind not in get_args(Kind):
            raise ValueError(f"unknown kind {self.kind!r}")
        if not all(isinstance(code, str) for code in (self.source_language, self.target_language)):
            raise ValueError("its languages are not text")
        if not isinstance(self.licence, str | None):
            raise ValueError("its licence is not text")
        if not all(isinstance(ending, str) for change in self.term_endings for ending in change):
            raise ValueError("its term endings are not text")
        if len(self.vocabulary) != self.architecture.vocab_size:
            raise ValueError("the vocabulary does not fit the architecture")
        if self.scales not in get_args(Scales):
            raise ValueError(f"unknown scales {self.scales!r}")
        if self.shortlist and self.shortlist.vocab_size != self.architecture.vocab_size:
            raise ValueError("the shortlist does not fit the vocabulary")
        expected = self._expected_tensors()
        if mismatches := expected.keys() ^ self.tensors.keys():
            raise ValueError(f"tensor {min(mismatches)} is missing or unexpected")
        for name, tensor in self.tensors.items():
            if (tensor.dtype.name, tensor.shape) != expected[name]:
                raise ValueError(f"tensor {name} has the wrong type or shape")
            if not np.isfinite(tensor).all():
                raise ValueError(f"tensor {name} holds NaN or infinity")
            if tensor.dtype == np.int8 and tensor.min() < -INT8_MAX:
                raise ValueError(f"tensor {name} holds -128")
        for name in self.matrices if self.bits == 4 else ():
            levels_are_valid = self.kind == "qat4" or has_valid_levels(self.tensors[name])
            if not (levels_are_valid and self.grid(name).is_valid()):
                raise ValueError(f"tensor {name} has a level, multiplier or scale out of range")

    @property
    def is_binarized(self) -> bool:
        return self.kind in ("int8", "int4")

    @property
    def bits(self) -> Bits:
        """Return the number of bits that the matrices are, or will be, quantized to."""
        return 4 if self.kind in ("qat4", "int4") else 8

    @property
    def matrices(self) -> Shapes:
        return {name: size for name, size in self.architecture.shapes().items() if len(size) == 2}

    def grid(self, matrix: str) -> Grid:
        return Grid(self.tensors[multipliers_name(matrix)], self.tensors[scale_name(matrix)])

    @property
    def format_version(self) -> int:
        """Return the lowest version that can hold this model, which the most releases can read."""
        return max(self.architecture.family.format_version, self._version_of_features)

    @property
    def _version_of_features(self) -> int:
        if self.vocabulary.is_composite or self.architecture.to_header().keys() & VERSION_4_FIELDS:
            return 4
        if self.bits == 4:
            return 3
        if self.shortlist or self.scales != "row" or self.architecture.activation != "relu":
            return 2
        return 1

    @property
    def shortlist_bytes(self) -> int:
        return self.shortlist.nbytes if self.shortlist else 0

    def _expected_tensors(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """Return the dtype and shape of each tensor that a model of this kind must have."""
        layout = {name: ("float32", shape) for name, shape in self.architecture.shapes().items()}
        for name, (rows, inputs) in self.matrices.items():
            if self.kind == "int8":
                layout[name] = ("int8", (rows, inputs))
            if self.kind == "int4":
                layout[name] = ("uint8", (rows, math.ceil(inputs / 2)))
            if self.bits == 4:
                layout[multipliers_name(name)] = ("uint8", (rows, math.ceil(inputs / GROUP_SIZE)))
            if self.bits == 4 or self.is_binarized:
                layout[scale_name(name)] = ("float32", (rows,))
        return layout

    @property
    def example_tag(self) -> str:
        """Return the target tag that starts every source, or one of those that may, or ""."""
        choices = self.vocabulary.target_tags() if self.target_language == MULTIPLE else {}
        return self.vocabulary.tag or next(iter(choices.values()), "")

    @property
    def bidirectional_pair(self) -> tuple[str, ...]:
        """Return the two languages between which it translates both ways, or else nothing."""
        is_multilingual = self.source_language == self.target_language == MULTIPLE
        languages = tuple(self.vocabulary.target_tags()) if is_multilingual else ()
        return languages if len(languages) == 2 else ()

    def for_target(self, language: str | None) -> Self:
        """Return this model set to translate into `language`, or with None into its only target.

        Raise `HalfpintError` if it cannot. The message goes after the model's name.
        """
        has_choice = self.target_language == MULTIPLE
        tags = self.vocabulary.target_tags() if has_choice else {}
        if not tags and (not language or self.target_language in (UNDETERMINED, MULTIPLE)):
            return self
        if not language and (pair := self.bidirectional_pair):
            raise HalfpintError(f"has two target languages, {' and '.join(pair)}")
        if not language:
            raise HalfpintError(
                f"has {len(tags)} target languages, such as {', '.join([*tags][:5])}"
            )
        from halfpint.utils.languages import fitting_code, near_codes, script_of  # It loads slowly.

        codes = [*tags] or [self.target_language]
        # `cmn` leaves the script of Chinese open, so `cmn_Hans` goes first.
        exact = [code for code in codes if code == language]
        by_script = [
            code
            for code in codes
            if code.endswith(("_Hans", "_Hant")) and script_of(code) == script_of(language)
        ]
        if not (
            code := fitting_code(language, exact or by_script) or fitting_code(language, codes)
        ):
            nearest = ", ".join(near_codes(language, codes))
            raise HalfpintError(f"does not translate into {language}, but into {nearest}")
        if not tags:
            return self
        source = next(
            (other for other in self.bidirectional_pair if other != code), self.source_language
        )
        vocabulary = self.vocabulary.with_tag(tags[code])
        return replace(
            self, vocabulary=vocabulary, source_language=source, target_language=language
        )

    def binarized(self, bits: Bits | None = None) -> Self:
        """Return this model with int8 or int4 matrices. Biases and norms stay in fp32."""
        if bits not in (None, self.bits):
            fp32 = self.as_fp32()
            return (fp32.with_int4_grids() if bits == 4 else fp32).binarized()
        if self.is_binarized:
            return self
        tensors = dict(self.tensors)
        for name in self.matrices:
            matrix = tensors[name]
            if self.kind == "qat4":
                tensors[name] = self.grid(name).pack(matrix)
            elif self.scales == "row":
                tensors[name], tensors[scale_name(name)] = quantize_per_row(matrix)
            else:
                spare_row = UNKNOWN if name in (EMBEDDING, SOURCE_EMBEDDING) else None
                tensors[name], tensors[scale_name(name)] = quantize_per_tensor(matrix, spare_row)
        return replace(self, kind="int4" if self.bits == 4 else "int8", tensors=tensors)

    def with_int4_grids(self) -> Self:
        """Return this fp32 model as qat4, with fitted 4-bit grids, which fine-tuning keeps."""
        tensors = dict(self.tensors)
        for name in self.matrices:
            tensors[multipliers_name(name)], tensors[scale_name(name)] = Grid.fit(tensors[name])
        return replace(self, kind="qat4", tensors=tensors)

    def as_int8(self) -> Self:
        """Return this model binarized, with int4 matrices unpacked, as the engines need them."""
        quantized = self.binarized()
        if quantized.kind == "int8":
            return quantized
        tensors = dict(quantized.tensors)
        for name, (_, inputs) in self.matrices.items():
            tensors[name] = quantized.grid(name).unpack(tensors[name], inputs)
            del tensors[multipliers_name(name)]
        return replace(quantized, kind="int8", tensors=tensors)

    def as_fp32(self) -> Self:
        """Return this model in plain fp32, dequantized if need be, to train further from."""
        weights = self.as_int8().tensors if self.is_binarized else self.tensors
        tensors = {name: weights[name] for name in self.architecture.shapes()}
        for name in self.matrices if self.is_binarized else ():
            tensors[name] = weights[name] * weights[scale_name(name)][:, None]
        return replace(self, kind="fp32", tensors=tensors, finetuned=False, scales="row")

    def save(self, path: Path) -> None:
        header: dict[str, object] = {
            "kind": self.kind,
            "architecture": self.architecture.to_header(),
            "languages": {"source": self.source_language, "target": self.target_language},
            "selected_update": self.selected_update,
            "finetuned": self.finetuned,
        }
        tensors = self.tensors | {"vocabulary": np.frombuffer(self.vocabulary.serialized, np.uint8)}
        if self.scales != "row":
            header["scales"] = self.scales
        if self.licence:
            header["licence"] = self.licence
        header |= {flag: True for flag in TRAINING_FLAGS if getattr(self, flag)}
        if self.term_endings:
            header["term_endings"] = self.term_endings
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
                arrays = tensors.pop("shortlist.offsets"), tensors.pop("shortlist.targets")
                shortlist = Shortlist(header["shortlist_first"], *arrays)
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
                licence=header.get("licence"),
                term_endings=tuple((old, new) for old, new in header.get("term_endings", ())),
                **{flag: header.get(flag) is True for flag in TRAINING_FLAGS},
            )
        except KeyError as missing:
            raise FORMAT.damaged_error(path, f"it lacks {missing}") from None
        except (ValueError, TypeError) as error:
            raise FORMAT.damaged_error(path, str(error)) from None
        except RuntimeError:
            raise FORMAT.damaged_error(path, "its vocabulary is unreadable") from None


def weight_bytes(architecture: Architecture, bits: Bits) -> int:
    """Return the size of a binarized model's tensors. Its file adds a header and the vocabulary."""
    total = 0
    for rows, *rest in architecture.shapes().values():
        total += 4 * rows  # A vector's floats, or a matrix's scales.
        for inputs in rest:
            packed = math.ceil(inputs / 2) + math.ceil(inputs / GROUP_SIZE)
            total += rows * (inputs if bits == 8 else packed)
    return total
