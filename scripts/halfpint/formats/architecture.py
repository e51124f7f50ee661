"""Define a model's architecture, and the names and shapes of its tensors."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from halfpint.formats.families import FAMILIES, Family, FamilyName

Shapes = dict[str, tuple[int, ...]]

_PRESET_FIELDS = ("width", "heads", "feed_forward", "encoder_layers", "decoder_layers", "decoder")
PRESETS: dict[str, dict[str, Any]] = {
    "micro": dict(zip(_PRESET_FIELDS, (128, 4, 512, 3, 1, "ssru"), strict=True)),
    "tiny": dict(zip(_PRESET_FIELDS, (256, 8, 1536, 6, 2, "ssru"), strict=True)),
    "base": dict(zip(_PRESET_FIELDS, (512, 8, 2048, 6, 6, "attention"), strict=True)),
}

VOCAB_SIZE_MULTIPLE = 8  # Bergamot's int8 matrix multiplication needs it.
# Ids are stored in 16 bits, and an int32 can hold a dot product of 32,768 bytes.
LIMITS = {
    "vocab_size": 65_536,
    "width": 8_192,
    "heads": 128,
    "feed_forward": 32_768,
    "encoder_layers": 64,
    "decoder_layers": 64,
}
MAX_UPSAMPLE = 8


@dataclass(frozen=True)
class Architecture:
    """An `Architecture` describes a post-norm Transformer whose output layer is its embedding.

    Only imported models have other values for the fields from `activation` to `start`.
    """

    vocab_size: int
    width: int
    heads: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    decoder: Literal["ssru", "attention"]
    type: FamilyName = "transformer"
    activation: Literal["relu", "swish"] = "relu"
    positions: Literal["marian", "transformers"] = "marian"  # Whose sinusoids' frequencies it has.
    source_embedding: Literal["tied", "separate"] = "tied"
    start: Literal["zero", "learned"] = "zero"  # The embedding that the decoder's first step reads.
    upsample: int = 0  # A DAG's inner vertices per source token.

    def __post_init__(self) -> None:
        if self.type not in get_args(FamilyName):
            raise ValueError(f"unknown model type {self.type!r}")
        for field in fields(self):
            choices = get_args(field.type)
            if choices and (value := getattr(self, field.name)) not in choices:
                raise ValueError(f"unknown {field.name} {value!r}")
        for name, limit in LIMITS.items():
            size = getattr(self, name)
            if type(size) is not int or not 1 <= size <= limit:
                raise ValueError(f"{name} must be a whole number from 1 to {limit}, not {size!r}")
        if self.width % self.heads:
            multiple = math.lcm(self.heads, 2)
            raise ValueError(
                f"width ({self.width}) must be a multiple of heads ({self.heads}); "
                f"try width: {math.ceil(self.width / multiple) * multiple}"
            )
        if self.width % 2 or self.width < 4:
            raise ValueError(f"width ({self.width}) must be even, and at least 4")
        if self.type == "dag":
            self._check_dag()
        elif self.upsample != 0:
            raise ValueError("only a model of type dag has upsample")

    def _check_dag(self) -> None:
        if type(self.upsample) is not int or not 1 <= self.upsample <= MAX_UPSAMPLE:
            raise ValueError(
                f"upsample must be a whole number from 1 to {MAX_UPSAMPLE}, not {self.upsample!r}"
            )
        if self.decoder != "attention":
            raise ValueError("a DAG's vertices attend to each other, so it has decoder: attention")
        if (self.source_embedding, self.start) != ("tied", "zero"):
            raise ValueError("a DAG has one embedding table, and no learned start")

    @property
    def family(self) -> Family:
        return FAMILIES[self.type]

    @property
    def decoder_rows(self) -> int:
        """Return about how many positions the decoder computes for each token of a sentence."""
        return self.upsample or 1

    def to_header(self) -> dict[str, Any]:
        """Return the fields as model and checkpoint headers store them, without later defaults."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {
            field.name: value
            for field, value in values.items()
            if value != field.default or field.name == "type"
        }

    def shapes(self) -> Shapes:
        """Return each parameter's shape by name. Only matrices are 2-D: (outputs, inputs)."""
        width = self.width

        def linear(name: str, outputs: int = width, inputs: int = width) -> Shapes:
            return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}

        def norm(block: str) -> Shapes:
            return {f"{block}.norm.weight": (width,), f"{block}.norm.bias": (width,)}

        def attention(block: str) -> Shapes:
            shapes = norm(block)
            for projection in ("query", "key", "value", "output"):
                shapes |= linear(f"{block}.{projection}")
            return shapes

        def ssru(block: str) -> Shapes:
            candidate: Shapes = {f"{block}.candidate.weight": (width, width)}
            return candidate | linear(f"{block}.gate") | norm(block)

        def feed_forward(block: str) -> Shapes:
            expand = linear(f"{block}.expand", outputs=self.feed_forward)
            return expand | linear(f"{block}.contract", inputs=self.feed_forward) | norm(block)

        history = ssru if self.decoder == "ssru" else attention
        shapes = linear("embedding", outputs=self.vocab_size)
        if self.source_embedding == "separate":
            shapes["source_embedding.weight"] = (self.vocab_size, width)
        if self.start == "learned":
            shapes["start"] = (width,)
        for layer in range(self.encoder_layers):
            shapes |= attention(f"encoder.{layer}.attention")
            shapes |= feed_forward(f"encoder.{layer}.feed_forward")
        for layer in range(self.decoder_layers):
            shapes |= history(f"decoder.{layer}.history")
            shapes |= attention(f"decoder.{layer}.context")
            shapes |= feed_forward(f"decoder.{layer}.feed_forward")
        for name, sizes in self.family.further_layers(width, self.heads).items():
            shapes |= linear(name, *sizes)
        return shapes

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes().values())
