"""Export to CTranslate2, through its model spec classes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.common_spec import Activation
from numpy.typing import NDArray

from halfpint.converters import CTRANSLATE2_POSITIONS, Files, vocabulary_files
from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, ModelFile
from halfpint.formats.quantize import INT8_MAX, Floats, max_pair_sums
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.weights import positional_encodings
from halfpint.utils.logging import info


def export(model: ModelFile) -> Files:
    """Return the files of a model: int8 with per-row scales if it is binarized, or else float32."""
    architecture = model.architecture
    spec = TransformerSpec.from_config(
        (architecture.encoder_layers, architecture.decoder_layers),
        architecture.heads,
        pre_norm=False,
        activation=Activation.SWISH if architecture.activation == "swish" else Activation.RELU,
    )
    _fill_spec(spec, model.as_fp32().tensors, architecture.positions, quantize=model.is_binarized)
    pieces = model.vocabulary.pieces()
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(model.vocabulary.target.pieces())
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-6
    spec.config.unk_token = pieces[UNKNOWN]
    spec.config.eos_token = spec.config.bos_token = spec.config.decoder_start_token = pieces[EOS]
    spec.validate()
    spec.optimize()
    if model.is_binarized:
        info("the weights were requantized, so that CTranslate2's 16-bit sums cannot saturate")
    else:
        info("this is float32. For int8, export a binarized model: CTranslate2 quantizes worse")
    if model.shortlist:
        info("the shortlist is left out: CTranslate2 searches the whole vocabulary")

    with TemporaryDirectory() as folder:
        spec.save(folder)
        files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    return files | vocabulary_files(model.vocabulary, "vocab.spm")


def _quantize_rows(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return int8 weights and per-row multipliers, such that no adjacent pair sums past 128.

    Without VNNI, oneDNN multiplies each pair by bytes up to 255, and adds the two in 16 bits.
    """
    largest = np.maximum(np.abs(matrix).max(axis=1), max_pair_sums(matrix))
    multipliers = (INT8_MAX / np.where(largest == 0, INT8_MAX, largest)).astype(np.float32)
    return np.rint(matrix * multipliers[:, None]).astype(np.int8), multipliers


def _fill_spec(spec: Any, tensors: Tensors, positions: str, quantize: bool) -> None:
    """Copy a model's tensors into the spec, concatenating the projections that it fuses."""

    def set_weight(layer: Any, matrix: Floats) -> None:
        if quantize:
            layer.weight, layer.weight_scale = _quantize_rows(matrix)
        else:
            layer.weight = matrix

    def fill_block(block: Any, name: str, linears: list[Any], *fused: tuple[str, ...]) -> None:
        for linear, parts in zip(linears, fused, strict=True):
            set_weight(linear, np.concatenate([tensors[f"{name}.{part}.weight"] for part in parts]))
            linear.bias = np.concatenate([tensors[f"{name}.{part}.bias"] for part in parts])
        block.layer_norm.gamma = tensors[f"{name}.norm.weight"]
        block.layer_norm.beta = tensors[f"{name}.norm.bias"]

    width = tensors[EMBEDDING].shape[1]
    for stack, attention_name in (("encoder", "attention"), ("decoder", "history")):
        stack_spec = getattr(spec, stack)
        stack_spec.position_encodings.encodings = positional_encodings(
            CTRANSLATE2_POSITIONS, width, positions
        )
        for index, layer in enumerate(stack_spec.layer):
            prefix, attention, ffn = f"{stack}.{index}", layer.self_attention, layer.ffn
            self_parts = ("query", "key", "value"), ("output",)
            fill_block(attention, f"{prefix}.{attention_name}", attention.linear, *self_parts)
            linears = [ffn.linear_0, ffn.linear_1]
            fill_block(ffn, f"{prefix}.feed_forward", linears, ("expand",), ("contract",))
            if stack == "decoder":
                parts = ("query",), ("key", "value"), ("output",)
                fill_block(layer.attention, f"{prefix}.context", layer.attention.linear, *parts)
    set_weight(spec.encoder.embeddings[0], tensors.get(SOURCE_EMBEDDING, tensors[EMBEDDING]))
    for tied in (spec.decoder.embeddings, spec.decoder.projection):
        set_weight(tied, tensors[EMBEDDING])
    spec.decoder.projection.bias = tensors["embedding.bias"]
    spec.decoder.start_from_zero_embedding = True
