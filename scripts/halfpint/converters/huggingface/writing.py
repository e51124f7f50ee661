"""Export a folder that plain transformers loads, as a `MarianMTModel` with its tokenizer."""

import json

import numpy as np
from safetensors.numpy import save

from halfpint.converters import Files
from halfpint.converters import huggingface as names
from halfpint.converters.embeddings import NEVER_CHOSEN, OUTPUT_BIAS
from halfpint.converters.vocabularies import EOS_PIECE, PAD_PIECE, UNKNOWN_PIECE
from halfpint.formats.model_file import (
    EMBEDDING,
    MULTIPLE,
    SOURCE_EMBEDDING,
    UNDETERMINED,
    ModelFile,
)
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.weights import positional_encodings
from halfpint.utils.logging import info

MAX_POSITIONS = 512
CARD = """---
{front_matter}
---

# A translation model, exported by halfpint

It has {parameters:,} parameters, and runs in fp32.

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer([{example}], return_tensors="pt", padding=True)
print(tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True))
```

Give it one sentence at a time, in Unicode's form NFC. If you save the model again,
`save_pretrained` drops any positional encodings in its weights, and uses slightly different ones.
"""


def export(model: ModelFile) -> Files:
    """Return the weights in fp32, the configs, the tokenizer's files and a model card."""
    if model.is_binarized:
        info("transformers runs it in fp32, so the weights were dequantized")
    if model.shortlist:
        info("the shortlist is left out: transformers searches the whole vocabulary")
    sides = model.vocabulary, model.vocabulary.target
    # transformers needs a padding piece, and starts the decoder from it. It comes last.
    ids = [{piece: n for n, piece in enumerate([*side.pieces(), PAD_PIECE])} for side in sides]
    pad = len(model.vocabulary)
    special_ids = {"eos_token_id": EOS, "pad_token_id": pad, "decoder_start_token_id": pad}
    documents = {
        names.CONFIG: _config(model) | special_ids,
        # halfpint's search never writes <unk>, and never nothing.
        "generation_config.json": special_ids
        | {
            "suppress_tokens": [UNKNOWN, pad],
            "begin_suppress_tokens": [EOS],
            "max_length": MAX_POSITIONS,
        },
        names.TOKENIZER_CONFIG: {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": model.source_language,
            "target_lang": model.target_language,
            "separate_vocabs": ids[0] != ids[1],
            "model_max_length": MAX_POSITIONS,
            "clean_up_tokenization_spaces": False,
            **{"eos_token": EOS_PIECE, "unk_token": UNKNOWN_PIECE, "pad_token": PAD_PIECE},
        },
        **dict(zip(names.ID_FILES, ids if ids[0] != ids[1] else ids[:1], strict=False)),
    }
    files = {name: f"{json.dumps(value, indent=2)}\n".encode() for name, value in documents.items()}
    for name, side in zip(names.SENTENCEPIECE_FILES, sides, strict=True):
        files[name] = side.sentencepiece_model
    files[names.WEIGHT_FILES[0]] = save(_weights(model), metadata={"format": "pt"})
    return files | {names.CARD: _card(model).encode()}


def _config(model: ModelFile) -> dict[str, object]:
    architecture = model.architecture
    config = {
        "architectures": ["MarianMTModel"],
        "model_type": "marian",
        "vocab_size": architecture.vocab_size + 1,
        "d_model": architecture.width,
        "activation_function": architecture.activation,
        "scale_embedding": True,
        "share_encoder_decoder_embeddings": architecture.source_embedding == "tied",
        "max_position_embeddings": MAX_POSITIONS,
        "forced_eos_token_id": None,
    }
    for stack in ("encoder", "decoder"):
        config[f"{stack}_layers"] = getattr(architecture, f"{stack}_layers")
        config[f"{stack}_attention_heads"] = architecture.heads
        config[f"{stack}_ffn_dim"] = architecture.feed_forward
    return config


def _weights(model: ModelFile) -> Tensors:
    architecture, tensors = model.architecture, dict(model.as_fp32().tensors)
    zeros = np.zeros(architecture.width, np.float32)
    table = np.vstack([tensors.pop(EMBEDDING), tensors.pop("start", zeros)])
    weights = {
        "final_logits_bias": np.append(tensors.pop(OUTPUT_BIAS), np.float32(NEVER_CHOSEN))[None]
    }
    if SOURCE_EMBEDDING in tensors:
        weights["model.encoder.embed_tokens.weight"] = np.vstack(
            [tensors.pop(SOURCE_EMBEDDING), zeros]
        )
        weights["model.decoder.embed_tokens.weight"] = table
    else:
        weights["model.shared.weight"] = table
    if architecture.positions == "marian":
        sinusoids = positional_encodings(MAX_POSITIONS, architecture.width)
        weights |= dict.fromkeys(names.POSITION_TABLES, sinusoids)
    return weights | {names.layer_tensor_name(name): tensor for name, tensor in tensors.items()}


def _card(model: ModelFile) -> str:
    codes = model.source_language, model.target_language
    fields = {
        "language": [code for code in codes if code not in (UNDETERMINED, MULTIPLE)],
        "license": model.licence,
        "library_name": "transformers",
        "pipeline_tag": "translation",
    }
    return CARD.format(
        front_matter="\n".join(
            f"{key}: {json.dumps(value)}" for key, value in fields.items() if value
        ),
        parameters=model.architecture.parameters,
        example=json.dumps(f"{model.example_tag} …".lstrip(), ensure_ascii=False),
    )
