"""Export to Bergamot, Firefox's engine: 8-bit weights, and static scales for the activations."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halfpint.converters import (
    Files,
    marian_bin,
    marian_shortlist,
    options,
    source_and_target,
    vocabulary_files,
)
from halfpint.converters.calibration import activation_ranges
from halfpint.converters.marian import DECODING
from halfpint.converters.parameters import ALPHA_SUFFIX, marian_name, to_marian
from halfpint.formats.model_file import EMBEDDING, UNDETERMINED, ModelFile, scale_name
from halfpint.formats.quantize import INT8_MAX, PAIR_LIMIT, max_pair_sums
from halfpint.utils.logging import info

ENGINE_SETTINGS = {
    "gemm-precision": "int8shiftAlphaAll",
    "skip-cost": True,
    "alignment": "soft",
    "ssplit-mode": "paragraph",
    "max-length-break": 128,
    "mini-batch-words": 1024,
    "workspace": 128,
    "quiet": True,
    "quiet-translation": True,
}


def export(model: ModelFile, calibration_lines: Sequence[str]) -> Files:
    """Return the model, vocabulary, shortlist and config files, under Firefox's file names."""
    model = _quantize_per_tensor(model)
    architecture = model.architecture
    parameters = to_marian(model)
    for name, limit in activation_ranges(model, calibration_lines).items():
        alpha = np.full((1, 1), INT8_MAX / limit, dtype=np.float32)
        parameters[marian_name(name, architecture) + ALPHA_SUFFIX] = alpha
    # Other implementations look for the output layer's alpha under this name.
    parameters[f"none{ALPHA_SUFFIX}"] = parameters[
        marian_name(EMBEDDING, architecture) + ALPHA_SUFFIX
    ]
    if not model.shortlist:
        info("the model has no shortlist, so the exported one allows the whole vocabulary")

    pair = _without_region(model.source_language) + _without_region(model.target_language)
    weights = f"model.{pair}.intgemm.alphas.bin"
    vocabularies = vocabulary_files(model.vocabulary, f"vocab.{pair}.spm")
    shortlist = f"lex.50.50.{pair}.s2t.bin"  # Firefox's name, whatever the shortlist's sizes.
    names = {
        "models": [weights],
        "vocabs": source_and_target(vocabularies),
        "shortlist": [shortlist, False],
    }
    return {
        weights: marian_bin.serialize(parameters, options.from_architecture(architecture)),
        **vocabularies,
        shortlist: marian_shortlist.serialize(model.shortlist, architecture.vocab_size),
        "config.yml": options.yaml_lines(names | DECODING | ENGINE_SETTINGS),
    }


def _quantize_per_tensor(model: ModelFile) -> ModelFile:
    """Return the model in int8 with one scale per tensor, keeping its integers if they can stay."""
    if model.scales == "tensor" and _bergamot_can_run(model := model.as_int8()):
        return model
    if model.scales == "tensor":
        info("the weights were requantized, so that Bergamot's 16-bit sums cannot saturate")
    elif model.kind == "fp32":
        info("the weights were quantized to 8 bits with one scale per tensor, and no fine-tune")
    else:
        info(
            "this model has one scale per row, so its weights were requantized, with one per "
            "tensor. With `export: [bergamot]` in the config, the fine-tune prepares them for that"
        )
    return replace(model.as_fp32(), scales="tensor").binarized()


def _bergamot_can_run(model: ModelFile) -> bool:
    """Return whether the embedding reaches ±127, and each matrix has one scale and safe sums."""
    return np.abs(model.tensors[EMBEDDING]).max() == INT8_MAX and all(
        max_pair_sums(tensor).max() <= PAIR_LIMIT and np.ptp(model.tensors[scale_name(name)]) == 0
        for name, tensor in model.tensors.items()
        if tensor.ndim == 2
    )


def _without_region(language: str) -> str:
    letters = re.match("[a-z]+", language.lower())
    return letters[0] if letters else UNDETERMINED
