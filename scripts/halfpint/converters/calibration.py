"""How large each product's input gets. Bergamot fixes that range, where halfpint measures it."""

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
COVERED = 0.99  # The share of tokens of which no input is clipped.


def input_ranges(model: ModelFile, lines: Sequence[str]) -> dict[str, float]:
    """By each matrix's name, from translating `lines`, or generated sentences if there are none."""
    engine = TorchEngine(model, "fp32", threads=1)
    maxima: dict[str, list[Tensor]] = defaultdict(list)

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        maxima[f"{name}.weight"].append(inputs[0].abs().amax(dim=-1).flatten())

    for name, layer in engine.model.named_modules():
        if isinstance(layer, Linear):
            layer.register_forward_pre_hook(partial(note, name))
    info(f"calibrating on {f'{len(lines)} lines' if lines else 'generated sentences'}")
    LineTranslator(engine, model, BATCH_SIZE).texts(lines)
    if not maxima:
        engine.translate(_generated(model.vocabulary), batch_size=BATCH_SIZE, beam=1, scores=False)
    # An input that is always zero can have any range.
    return {name: float(torch.cat(own).quantile(COVERED)) or 1.0 for name, own in maxima.items()}


def _generated(vocabulary: Vocabulary) -> list[Ids]:
    """Random pieces, as frequent as Zipf's law makes them: SentencePiece lists the common first."""
    special = ("<", "⟦")
    pieces = [
        index for index, piece in enumerate(vocabulary.pieces()) if not piece.startswith(special)
    ] or [EOS]
    weights = 1 / np.arange(3, len(pieces) + 3)
    random = np.random.default_rng(0)
    return [
        [*random.choice(pieces, length, p=weights / weights.sum()).tolist(), EOS]
        for length in random.integers(1, 30, GENERATED_SENTENCES)
    ]
