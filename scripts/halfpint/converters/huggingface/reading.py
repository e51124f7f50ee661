"""Import a folder of transformers' `MarianMTModel`, without transformers."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from halfpint.converters import huggingface as names
from halfpint.converters import vocabularies
from halfpint.converters.embeddings import OUTPUT_BIAS, select_rows
from halfpint.converters.languages import with_languages
from halfpint.converters.safe_reading import (
    UnsupportedError,
    as_import_error,
    open_untrusted,
)
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, UNDETERMINED, ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.inference.weights import positional_encodings
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn

AS_TEACHER = "It may still serve as a teacher of kind huggingface."
# transformers' values for the keys that a config leaves out.
DEFAULTS = {
    "d_model": 1024,
    "activation_function": "gelu",
    "scale_embedding": False,
    "decoder_start_token_id": 58100,
    "share_encoder_decoder_embeddings": True,
    **{f"{stack}_layers": 12 for stack in ("encoder", "decoder")},
    **{f"{stack}_ffn_dim": 4096 for stack in ("encoder", "decoder")},
    **{f"{stack}_attention_heads": 16 for stack in ("encoder", "decoder")},
}
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish"}
POSITION_TOLERANCE = 5e-3  # A table may be stored in bf16.


def read_config(folder: Path) -> dict[str, Any]:
    """Return the model's config, or raise if it names something that halfpint cannot run."""
    with as_import_error(path := folder / names.CONFIG, AS_TEACHER):
        config = DEFAULTS | _read_json(path)
        allowed: dict[str, list[Any]] = {
            "model_type": ["marian"],
            "activation_function": list(ACTIVATIONS),
            "decoder_ffn_dim": [config["encoder_ffn_dim"]],
            "decoder_attention_heads": [config["encoder_attention_heads"]],
        }
        for key, values in allowed.items():
            if config.get(key) not in values:
                raise UnsupportedError(
                    f"it has {key}: {str(config.get(key))[:40]}, and halfpint runs only "
                    + " or ".join(map(str, values))
                )
        _architecture(config)
        if type(config["decoder_start_token_id"]) is not int:
            raise ValueError("its decoder_start_token_id is not a whole number")
    return config


def import_folder(folder: Path, source: str | None, target: str | None) -> ModelFile:
    """Return the model in `folder`. A language that is None is taken from it, if it states one."""
    config = read_config(folder)
    path = folder / names.TOKENIZER_CONFIG
    tokenizer = _read_json(path) if path.exists() else {}
    piece_lists = []
    is_separate = tokenizer.get("separate_vocabs", (folder / names.ID_FILES[1]).exists())
    for name in names.ID_FILES[: 2 if is_separate else 1]:
        with as_import_error(_existing(folder, name)):
            piece_lists.append(vocabularies.pieces_by_id(_read_json(folder / name).items()))
    models = [
        vocabularies.read_sentencepiece(_existing(folder, name))
        for name in names.SENTENCEPIECE_FILES
    ]

    with as_import_error(path := _existing(folder, *names.WEIGHT_FILES), AS_TEACHER):
        sides = piece_lists[0], piece_lists[-1]
        vocabulary, rows = vocabularies.join_sides(models, sides)
        architecture, tensors = _convert(config, _read_weights(path), *map(len, sides))
        architecture, tensors = select_rows(architecture, tensors, *rows)
        model = ModelFile(
            "fp32",
            architecture,
            vocabulary,
            UNDETERMINED,
            UNDETERMINED,
            tensors,
            licence=_read_licence(folder),
        )
    stated = tokenizer.get("source_lang"), tokenizer.get("target_lang")
    return with_languages(model, stated, source, target)


def _architecture(config: dict[str, Any]) -> Architecture:
    """Return the architecture as far as the config shows it."""
    return Architecture(
        vocab_size=1,
        width=config["d_model"],
        heads=config["encoder_attention_heads"],
        feed_forward=config["encoder_ffn_dim"],
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        decoder="attention",
        activation=ACTIVATIONS[config["activation_function"]],  # type: ignore[arg-type]
    )


def _convert(
    config: dict[str, Any], weights: Tensors, source_size: int, target_size: int
) -> tuple[Architecture, Tensors]:
    """Return the tensors by halfpint's names. The tables still have transformers' rows."""
    architecture = _architecture(config)
    width, tensors = architecture.width, _tables(config, weights)
    for name in architecture.shapes().keys() - tensors:
        if (key := names.layer_tensor_name(name)) not in weights:
            raise ValueError(f"it lacks {key}, which its config calls for")
        tensors[name] = weights.pop(key)
    positions = _positions([weights.pop(name, None) for name in names.POSITION_TABLES], width)
    if weights:
        raise UnsupportedError(f"it holds {min(weights)!r}, which halfpint's model does not have")

    source_table, table = tensors.get(SOURCE_EMBEDDING, tensors[EMBEDDING]), tensors[EMBEDDING]
    if len(source_table) < source_size or min(len(table), len(tensors[OUTPUT_BIAS])) < target_size:
        raise ValueError(f"its embeddings have fewer rows than {names.ID_FILES[0]} has pieces")
    if not config["scale_embedding"]:
        # halfpint always scales the inputs. The last norm makes up for it in the output layer.
        last_norm = f"decoder.{architecture.decoder_layers - 1}.feed_forward.norm"
        for name in tensors.keys() & {EMBEDDING, SOURCE_EMBEDDING}:
            tensors[name] = tensors[name] / math.sqrt(width)
        for name in (f"{last_norm}.weight", f"{last_norm}.bias"):
            tensors[name] = tensors[name] * math.sqrt(width)
    if (start_id := config["decoder_start_token_id"]) not in range(len(table)):
        raise ValueError(f"its config has decoder_start_token_id: {start_id}, which is no id")
    # OPUS-MT's row is all zeros, until the model is fine-tuned in transformers.
    if (start := tensors[EMBEDDING][start_id]).any():
        tensors["start"], architecture = start.copy(), replace(architecture, start="learned")
    return replace(architecture, positions=positions), tensors


def _tables(config: dict[str, Any], weights: Tensors) -> Tensors:
    """Take the embeddings out of `weights`, where a tied one may stand under any of its names."""
    keys = "model.shared", "model.encoder.embed_tokens", "model.decoder.embed_tokens", "lm_head"
    shared, encoder, decoder, output = (weights.pop(f"{key}.weight", None) for key in keys)
    is_shared = config["share_encoder_decoder_embeddings"]
    candidates = [decoder, shared, encoder, output] if is_shared else [decoder, output]
    table = next((table for table in candidates if table is not None), None)
    if table is None or table.ndim != 2 or (encoder is None and not is_shared):
        raise ValueError("it lacks an embedding table that its config calls for")
    is_tied = config.get("tie_word_embeddings", True)
    has_own_output = output is not None and not np.array_equal(output, table)
    if not is_tied and (has_own_output or output is None):
        raise UnsupportedError("its output layer is not its embedding (tie_word_embeddings: false)")
    if has_own_output:  # transformers' converter used to leave a random matrix there.
        warn("lm_head.weight is left out, since the config ties the output layer to the embedding.")
    bias = weights.pop("final_logits_bias", np.zeros(len(table), np.float32))
    tables = {EMBEDDING: table, OUTPUT_BIAS: bias.ravel()}
    if encoder is not None and not np.array_equal(encoder, table):
        tables[SOURCE_EMBEDDING] = encoder
    return tables


def _positions(tables: list[Any], width: int) -> Any:
    """Return whose sinusoids the model has. transformers uses its own, unless others are stored."""
    if all(table is None for table in tables):
        return "transformers"

    def error(positions: str) -> float:
        errors = (
            np.abs(table - positional_encodings(len(table), width, positions)).max()
            if table is not None and table.shape[1:] == (width,)
            else math.inf
            for table in tables
        )
        return float(max(errors))

    if error(best := min(("transformers", "marian"), key=error)) > POSITION_TOLERANCE:
        raise UnsupportedError("its embed_positions are learned, and halfpint runs only sinusoids")
    return best


def _read_weights(path: Path) -> Tensors:
    """Return a checkpoint's tensors in fp32. Of a pickle, only tensors are ever built."""
    import torch  # NumPy has no bf16.
    from safetensors.torch import load_file

    with open_untrusted(path):
        pass  # This checks its size, and that it is no pointer of Git LFS.
    try:
        if path.suffix == ".safetensors":
            weights = load_file(path)
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)
        return {str(name): tensor.detach().float().numpy() for name, tensor in weights.items()}
    except Exception:  # A damaged pickle can raise nearly anything.
        raise ValueError("it is damaged, or holds more than tensors") from None


def _read_json(path: Path) -> dict[str, Any]:
    with open_untrusted(path, vocabularies.MAX_BYTES) as stream:
        with suppress(RecursionError):
            if isinstance(document := json.load(stream), dict):
                return document
        raise ValueError("it is no JSON object")


def _read_licence(folder: Path) -> str | None:
    """Return the licence in the model card's front matter, if there is one."""
    with suppress(OSError, ValueError, YAMLError, TypeError, AttributeError, RecursionError):
        card = (folder / names.CARD).read_text(encoding="utf-8-sig")
        if front_matter := re.match(r"\s*---\n(.*?)\n---", card, re.DOTALL):
            fields = YAML(typ="safe").load(front_matter[1])
            licence = fields.get("license_name") or fields.get("license")
            return licence if isinstance(licence, str) else None
    return None


def _existing(folder: Path, *alternatives: str) -> Path:
    """Return the first of these files that the folder has."""
    for name in alternatives:
        if (folder / name).is_file():
            return folder / name
    raise HalfpintError(f"{folder} lacks {' or '.join(alternatives)}. Download the whole model.")
