"""Slice a parent's tensors down to a student's shape, keeping its most important parts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, ModelFile
from halfpint.formats.quantize import Floats
from halfpint.formats.tensor_file import Tensors

CHANNELS = "channels"  # The key of the scores of the residual stream's dimensions.
_SUBLAYERS = {
    "encoder": ("attention", "feed_forward"),
    "decoder": ("history", "context", "feed_forward"),
}
_PROJECTIONS = ("query", "key", "value")

Indices = NDArray[np.int64]


def slice_model(
    parent: ModelFile, shape: Architecture, layers: Mapping[str, Sequence[int]], scores: Tensors
) -> ModelFile:
    """Return the parent in this shape, which must have the parent's vocabulary size.

    `layers` has the kept layers of each stack, and `scores` is `taylor_scores`' result.
    """
    old, head_width = parent.tensors, shape.width // shape.heads
    channels = _choose_channels(scores[CHANNELS], shape.width)
    # The forward pass multiplies embeddings by the root of the width, which may have shrunk.
    scale = np.float32(math.sqrt(parent.architecture.width / shape.width))
    tensors = {"embedding.bias": old["embedding.bias"]}
    for name in shape.shapes().keys() & {EMBEDDING, SOURCE_EMBEDDING, "start"}:
        tensors[name] = scale * old[name][..., channels]

    def linear(name: str, outputs: Indices, inputs: Indices) -> Tensors:
        weight = old[f"{name}.weight"][np.ix_(outputs, inputs)]
        return {"weight": weight, "bias": old[f"{name}.bias"][outputs]}

    def slice_block(block: str) -> dict[str, Tensors]:
        """Return the tensors of each of a sublayer's modules, by their names within it."""
        if block.endswith("feed_forward"):
            units = _top(scores[block], shape.feed_forward)
            return {
                "expand": linear(f"{block}.expand", units, channels),
                "contract": linear(f"{block}.contract", channels, units),
            }
        if block.endswith("history") and shape.decoder == "ssru":
            return _ssru(old, block, channels)
        heads = _top(scores[block], shape.heads)
        inner = (heads[:, None] * head_width + np.arange(head_width)).ravel()
        projections = {key: linear(f"{block}.{key}", inner, channels) for key in _PROJECTIONS}
        return projections | {"output": linear(f"{block}.output", channels, inner)}

    for stack, kinds in _SUBLAYERS.items():
        for index, old_index in enumerate(layers[stack]):
            for kind in kinds:
                block = f"{stack}.{old_index}.{kind}"
                norm = {key: old[f"{block}.norm.{key}"][channels] for key in ("weight", "bias")}
                for module, parts in (slice_block(block) | {"norm": norm}).items():
                    prefix = f"{stack}.{index}.{kind}.{module}"
                    tensors |= {f"{prefix}.{key}": tensor for key, tensor in parts.items()}
    tensors = {name: np.ascontiguousarray(tensors[name]) for name in shape.shapes()}
    # The head that aligned words may be gone, or in another place.
    return replace(
        parent, architecture=shape, tensors=tensors, selected_update=0, guided_alignment=False
    )


def _top(scores: Floats, count: int) -> Indices:
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _choose_channels(scores: Floats, width: int) -> Indices:
    """Return the best channel of each run of neighbours, among the sines and among the cosines.

    A channel's place sets the frequency of its positional encoding, so each must stay near it.
    """
    halves = np.split(np.arange(len(scores)), 2)
    starts = np.arange(1, width // 2) * len(scores) // width
    runs = (run for half in halves for run in np.split(half, starts))
    return np.array([run[scores[run].argmax()] for run in runs])


def _ssru(old: Tensors, block: str, channels: Indices) -> dict[str, Tensors]:
    """Return the parent's SSRU, or one that starts close to the parent's self-attention.

    Both average a projection of the positions so far. A zero gate halves a position's weight with
    each step.
    """
    square, width = np.ix_(channels, channels), len(channels)
    if f"{block}.candidate.weight" in old:
        candidate = old[f"{block}.candidate.weight"][square]
        gate = old[f"{block}.gate.weight"][square], old[f"{block}.gate.bias"][channels]
    else:
        candidate = (old[f"{block}.output.weight"] @ old[f"{block}.value.weight"])[square]
        gate = np.zeros((width, width), np.float32), np.zeros(width, np.float32)
    return {"candidate": {"weight": candidate}, "gate": {"weight": gate[0], "bias": gate[1]}}
