"""The export to Bergamot, the engine in Firefox: 8 bits, with fixed multipliers for the inputs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halfpint.converters import Files, binary, lexical, options
from halfpint.converters.calibration import input_ranges
from halfpint.converters.marian import DECODING
from halfpint.converters.parameters import ALPHA_SUFFIX, marian_name, to_marian
from halfpint.formats.model_file import EMBEDDING, UNDETERMINED, ModelFile, scale_name
from halfpint.formats.quantize import LEVELS, PAIR_LIMIT, largest_pairs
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


def export(model: ModelFile, calibration: Sequence[str]) -> Files:
    model, shape = _per_tensor(model), model.architecture
    parameters = to_marian(model)
    for name, largest in input_ranges(model, calibration).items():
        alpha = np.full((1, 1), LEVELS / largest, dtype=np.float32)
        parameters[marian_name(name, shape.decoder) + ALPHA_SUFFIX] = alpha
    # Other implementations look for the output layer's under this name.
    parameters[f"none{ALPHA_SUFFIX}"] = parameters[f"Wemb{ALPHA_SUFFIX}"]
    if not model.shortlist:
        info("the model has no shortlist, so the exported one allows every piece")

    pair = _code(model.source_language) + _code(model.target_language)
    weights, vocabulary = f"model.{pair}.intgemm.alphas.bin", f"vocab.{pair}.spm"
    shortlist = f"lex.50.50.{pair}.s2t.bin"
    names = {"models": [weights], "vocabs": [vocabulary] * 2, "shortlist": [shortlist, False]}
    return {
        weights: binary.write(parameters, options.describe(shape)),
        vocabulary: model.vocabulary.serialized,
        shortlist: lexical.write(model.shortlist, shape.vocab_size),
        "config.yml": options.yaml_lines(names | DECODING | ENGINE_SETTINGS),
    }


def _per_tensor(model: ModelFile) -> ModelFile:
    if model.scales == "tensor" and _runs_unchanged(model := model.as_int8()):
        return model
    if model.scales == "tensor":
        info("the weights were rounded again, so that Bergamot's 16-bit sums cannot saturate")
    elif model.kind == "fp32":
        info("the weights were rounded to 8 bits with one scale per tensor, and no fine-tune")
    else:
        info(
            "this model has one scale per row, so its weights were rounded again, with one per "
            "tensor. With `export: [bergamot]` in the config, the fine-tune prepares them for that"
        )
    return replace(model.as_fp32(), scales="tensor").binarized()


def _runs_unchanged(model: ModelFile) -> bool:
    return np.abs(model.tensors[EMBEDDING]).max() == LEVELS and all(
        largest_pairs(tensor).max() <= PAIR_LIMIT and np.ptp(model.tensors[scale_name(name)]) == 0
        for name, tensor in model.tensors.items()
        if tensor.ndim == 2
    )


def _code(language: str) -> str:
    """The language alone, as in Firefox's file names."""
    letters = re.match("[a-z]+", language.lower())
    return letters[0] if letters else UNDETERMINED
