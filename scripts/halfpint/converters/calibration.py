"""Calibrate activation ranges for Bergamot, which quantizes statically, not dynamically."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.engine import Ids
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.layers import Linear
from halfpint.utils.logging import info

GENERATED_SENTENCES = 200
BATCH_SIZE = 64
QUANTILE = 0.99  # The fraction of tokens for which no activation is clipped.


def activation_ranges(model: ModelFile, lines: Sequence[str]) -> dict[str, float]:
    """Return each matrix's largest unclipped input while translating `lines`, or random tokens."""
    engine = TorchEngine(model, "fp32", threads=1)
    maxima: dict[str, list[Tensor]] = defaultdict(list)  # Each token's largest absolute input.

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        maxima[f"{name}.weight"].append(inputs[0].abs().amax(dim=-1).flatten())

    for name, layer in engine.model.named_modules():
        if isinstance(layer, Linear):
            layer.register_forward_pre_hook(partial(record, name))
    info(f"calibrating on {f'{len(lines)} lines' if lines else 'generated sentences'}")
    LineTranslator(engine, model, BATCH_SIZE).translate(lines)
    if not maxima:  # No line reached the model.
        engine.translate(_random_ids(model.vocabulary), batch_size=BATCH_SIZE, beam=1, scores=False)
    # An input that is always zero can have any range.
    return {name: float(torch.cat(seen).quantile(QUANTILE)) or 1.0 for name, seen in maxima.items()}


def _random_ids(vocabulary: Vocabulary) -> list[Ids]:
    """Return sentences of random tokens, Zipf-distributed by id, as low ids are the most common."""
    pieces = enumerate(vocabulary.pieces())
    ids = [index for index, piece in pieces if not piece.startswith(("<", "⟦"))] or [EOS]
    weights = 1 / np.arange(3, len(ids) + 3)  # The offset flattens the curve's head.
    random = np.random.default_rng(0)
    return [
        [*random.choice(ids, length, p=weights / weights.sum()).tolist(), EOS]
        for length in random.integers(1, 30, GENERATED_SENTENCES)
    ]
