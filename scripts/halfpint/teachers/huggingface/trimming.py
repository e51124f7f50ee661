"""Trim a Hugging Face model's vocabulary to the pieces that a text uses.

That text is tokenized as before. Other text falls back on shorter pieces and on characters.
"""

import string
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from halfpint.teachers.huggingface import loading
from halfpint.teachers.huggingface.language_codes import vocabulary_tables
from halfpint.teachers.huggingface.training import TOKENIZER_BATCH_LINES
from halfpint.utils.files import read_json, write_json
from halfpint.utils.iterables import batched


def trim_vocabulary(tokenizer: Any, model: Any, lines: Iterable[str]) -> Any:
    """Delete the unused pieces' rows from `model`, and return the tokenizer that fits it."""
    old_ids = tokenizer.get_vocab()
    with TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        model.config.save_pretrained(folder)
        spec = read_json(path := Path(folder, "tokenizer.json"))
        kept = sorted(_needed_pieces(tokenizer, spec, lines), key=old_ids.__getitem__)
        write_json(path, _trimmed_spec(spec, {piece: id_ for id_, piece in enumerate(kept)}))
        trimmed, _ = loading.load_tokenizer(folder, None)
    assert trimmed.convert_tokens_to_ids(kept) == list(range(len(trimmed)))
    _keep_rows(model, [old_ids[piece] for piece in kept])
    return trimmed


def _needed_pieces(tokenizer: Any, spec: dict[str, Any], lines: Iterable[str]) -> set[str]:
    """Return the text's pieces and characters, the special tokens, and what BPE merges from."""
    used, characters = set[int](), set(string.printable)
    for batch in batched(lines, TOKENIZER_BATCH_LINES):
        used.update(*tokenizer(batch, add_special_tokens=False).input_ids)
    pieces = set(tokenizer.convert_ids_to_tokens(sorted(used)))
    characters.update(*pieces)
    is_bpe = spec["model"]["type"] == "BPE"  # Its single characters stand for the 256 bytes.
    for piece in tokenizer.get_vocab():
        if (len(piece) == 1 and (is_bpe or piece in characters)) or "<extra_id_" in piece:
            pieces.add(piece)
    pieces.update(token["content"] for token in spec["added_tokens"])
    pieces.update(tokenizer.all_special_tokens, tokenizer.convert_ids_to_tokens(range(4)))
    for merge in sorted(spec["model"].get("merges", []), key=lambda merge: -len("".join(merge))):
        if "".join(merge) in pieces:
            pieces.update(merge)
    return pieces


def _trimmed_spec(spec: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
    """Return tokenizer.json with only these pieces. Its class sets the post-processor anew."""
    model = spec["model"]
    if model["type"] == "BPE":
        vocab = {piece: ids[piece] for piece in model["vocab"] if piece in ids}
        merges = [merge for merge in model["merges"] if "".join(merge) in ids]
        model = model | {"vocab": vocab, "merges": merges}
    else:
        model = model | {"vocab": [entry for entry in model["vocab"] if entry[0] in ids]}
    added = [token | {"id": ids[token["content"]]} for token in spec["added_tokens"]]
    return spec | {"model": model, "added_tokens": added, "post_processor": None}


@torch.no_grad()
def _keep_rows(model: Any, rows: list[int]) -> None:
    """Move these ids' rows to the front of each table, cut off the rest, and renumber."""
    for table in vocabulary_tables(model):
        table[: len(rows)] = table[rows]
    model.resize_token_embeddings(len(rows), mean_resizing=False)
    for config in (model.config, model.generation_config):
        for key, value in config.to_dict().items():
            if key.endswith("_token_id") and isinstance(value, int):
                setattr(config, key, rows.index(value))
