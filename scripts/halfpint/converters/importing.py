"""An import as a whole: from the files of Marian or Bergamot to a model."""

import re
from pathlib import Path

import numpy as np

from halfpint.converters import binary, lexical, npz, options
from halfpint.converters.manifest import Manifest
from halfpint.converters.options import UnsupportedError
from halfpint.converters.parameters import Quantized, from_marian
from halfpint.converters.search import Found, plain_name
from halfpint.converters.streams import MAX_MODEL_BYTES, blamed, opened
from halfpint.formats.model_file import EMBEDDING, UNDETERMINED, ModelFile
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info

MAX_VOCABULARY_BYTES = 64 << 20


def import_model(found: Found, source: str | None, target: str | None) -> ModelFile:
    with opened(found.model, MAX_MODEL_BYTES) as stream:
        reader = npz if plain_name(found.model).endswith(".npz") else binary
        parameters, described = reader.read(stream)
        if described is None:
            raise ValueError(f"it lacks {options.ITEM}, so its architecture is unknown")
        table = parameters.get("Wemb")
        rows = np.shape(table.integers if isinstance(table, Quantized) else table)
        shape = options.architecture(described, vocab_size=rows[0] if rows else 1)
        tensors = from_marian(parameters, shape)

    vocabulary = _vocabulary(found)
    if len(vocabulary) != shape.vocab_size:
        raise HalfpintError(
            f"{found.vocabularies[0]} has {len(vocabulary):,} pieces, but {found.model} has "
            f"{shape.vocab_size:,}. Name the model's own vocabulary with --vocab."
        )
    shortlist = _shortlist(found.shortlist, vocabulary) if found.shortlist else None
    named = _languages(found.model)
    binarized = tensors[EMBEDDING].dtype == np.int8
    if binarized and not isinstance(table, Quantized):
        info("Marian left the embeddings in float32: they were rounded to 8 bits too")
    with blamed(found.model):
        return ModelFile(
            kind="int8" if binarized else "fp32",
            architecture=shape,
            vocabulary=vocabulary,
            source_language=source or named[0],
            target_language=target or named[1],
            tensors=tensors,
            scales="tensor" if isinstance(table, Quantized) else "row",
            shortlist=shortlist,
        )


def _vocabulary(found: Found) -> Vocabulary:
    if not found.vocabularies:
        raise HalfpintError(
            f"{found.model.parent} holds no SentencePiece vocabulary (*.spm). Name one with "
            "--vocab. A model with only a .yml vocabulary cannot be imported."
        )
    distinct = {}
    for path in found.vocabularies:
        with opened(path, MAX_VOCABULARY_BYTES) as stream:
            content = stream.read()
            distinct[content] = path
    if len(distinct) > 1:
        raise HalfpintError(
            f"{' and '.join(map(str, distinct.values()))} differ, and halfpint needs one joint "
            "vocabulary. If the model has one, name it with --vocab."
        )
    with blamed(path):
        try:
            vocabulary = Vocabulary(content)
            vocabulary.pieces()
        except (RuntimeError, UnicodeDecodeError):
            raise ValueError("it is not a SentencePiece model") from None
        if not vocabulary.has_marians_ids:
            raise UnsupportedError("halfpint needs a vocabulary with eos_id 0 and unk_id 1")
    return vocabulary


def _shortlist(path: Path, vocabulary: Vocabulary) -> Shortlist | None:
    with opened(path, lexical.MAX_BYTES) as stream:
        if plain_name(path).endswith(".bin") or lexical.is_binary(stream):
            return lexical.read(stream, len(vocabulary))
        return lexical.read_table(path, vocabulary)


def _languages(model: Path) -> tuple[str, str]:
    manifest = Manifest.of(model.parent)
    if manifest and plain_name(model) in manifest.files:
        return manifest.languages
    if pair := re.match(r"model\.([a-z]{2})-?([a-z]{2})\.intgemm", model.name):
        return pair[1], pair[2]
    return UNDETERMINED, UNDETERMINED
