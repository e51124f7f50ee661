"""The export to CTranslate2, through its own spec classes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.common_spec import Activation
from numpy.typing import NDArray

from halfpint.converters import Files
from halfpint.formats.model_file import EMBEDDING, ModelFile
from halfpint.formats.quantize import LEVELS, Floats, largest_pairs
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.weights import positions
from halfpint.utils.logging import info

POSITIONS = 1_024  # The longest input that CTranslate2 takes by default.


def export(model: ModelFile) -> Files:
    """A binarized model gives 8-bit weights, with a scale per row. Any other gives float32."""
    shape = model.architecture
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=False,
        activation=Activation.SWISH if shape.activation == "swish" else Activation.RELU,
    )
    binarized = model.is_binarized
    _fill(spec, model.as_fp32().tensors, binarized)
    pieces = model.vocabulary.pieces()
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-6
    spec.config.unk_token = pieces[UNKNOWN]
    spec.config.eos_token = spec.config.bos_token = spec.config.decoder_start_token = pieces[EOS]
    spec.validate()
    spec.optimize()
    if binarized:
        info("the weights were rounded again, so that CTranslate2's 16-bit sums cannot saturate")
    else:
        info(
            "this is float32. For int8, export a binarized model: CTranslate2's rounding loses more"
        )
    if model.shortlist:
        info("the shortlist is left out: CTranslate2 searches the whole vocabulary")

    with TemporaryDirectory() as folder:
        spec.save(folder)
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    return files | {"vocab.spm": model.vocabulary.serialized}


def _round_rows(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and each row's multiplier, such that no pair of neighbours sums past 128.

    Without VNNI, oneDNN adds a pair's products with bytes up to 255 in 16 bits.
    """
    largest = np.maximum(np.abs(matrix).max(axis=1), largest_pairs(matrix))
    multipliers = (LEVELS / np.where(largest == 0, LEVELS, largest)).astype(np.float32)
    return np.rint(matrix * multipliers[:, None]).astype(np.int8), multipliers


def _fill(spec: Any, tensors: Tensors, binarized: bool) -> None:
    def weigh(place: Any, matrix: Floats) -> None:
        if binarized:
            place.weight, place.weight_scale = _round_rows(matrix)
        else:
            place.weight = matrix

    def linear(place: Any, block: str, *parts: str) -> None:
        weigh(place, np.concatenate([tensors[f"{block}.{part}.weight"] for part in parts]))
        place.bias = np.concatenate([tensors[f"{block}.{part}.bias"] for part in parts])

    def block(place: Any, name: str, products: list[Any], *fused: tuple[str, ...]) -> None:
        for product, parts in zip(products, fused, strict=True):
            linear(product, name, *parts)
        place.layer_norm.gamma = tensors[f"{name}.norm.weight"]
        place.layer_norm.beta = tensors[f"{name}.norm.bias"]

    table = tensors[EMBEDDING]
    for stack, history in (("encoder", "attention"), ("decoder", "history")):
        getattr(spec, stack).position_encodings.encodings = positions(POSITIONS, table.shape[1])
        for index, layer in enumerate(getattr(spec, stack).layer):
            prefix, own, ffn = f"{stack}.{index}", layer.self_attention, layer.ffn
            block(own, f"{prefix}.{history}", own.linear, ("query", "key", "value"), ("output",))
            products = [ffn.linear_0, ffn.linear_1]
            block(ffn, f"{prefix}.feed_forward", products, ("expand",), ("contract",))
            if stack == "decoder":
                fused = ("query",), ("key", "value"), ("output",)
                block(layer.attention, f"{prefix}.context", layer.attention.linear, *fused)
    for tied in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
        weigh(tied, table)
    spec.decoder.projection.bias = tensors["embedding.bias"]
    spec.decoder.start_from_zero_embedding = True
