"""Import a model, its vocabulary and its shortlist from the files of Marian or Bergamot."""

import re
from pathlib import Path

import numpy as np

from halfpint.converters import marian_bin, marian_npz, marian_shortlist, options
from halfpint.converters.discovery import MarianFiles, name_without_gz
from halfpint.converters.manifest import Manifest
from halfpint.converters.parameters import Quantized, from_marian
from halfpint.converters.safe_reading import UnsupportedError, as_import_error, open_untrusted
from halfpint.formats.model_file import EMBEDDING, UNDETERMINED, ModelFile
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info

MAX_VOCABULARY_BYTES = 64 << 20


def import_model(files: MarianFiles, source: str | None, target: str | None) -> ModelFile:
    """Return the model in `files`. A language that is None is detected from them, if possible."""
    with open_untrusted(files.model) as stream:
        reader = marian_npz if name_without_gz(files.model).endswith(".npz") else marian_bin
        parameters, yaml = reader.read(stream)
        if yaml is None:
            raise ValueError(f"it lacks {options.OPTIONS_ITEM}, so its architecture is unknown")
        embedding = parameters.get("Wemb")
        shape = np.shape(embedding.integers if isinstance(embedding, Quantized) else embedding)
        architecture = options.to_architecture(yaml, vocab_size=shape[0] if shape else 1)
        tensors = from_marian(parameters, architecture)

    vocabulary = _read_vocabulary(files)
    if len(vocabulary) != architecture.vocab_size:
        raise HalfpintError(
            f"{files.vocabularies[0]} has {len(vocabulary):,} pieces, but {files.model} has "
            f"{architecture.vocab_size:,}. Name the model's own vocabulary with --vocab."
        )
    shortlist = _read_shortlist(files.shortlist, vocabulary) if files.shortlist else None
    detected_source, detected_target = _detect_languages(files.model)
    is_binarized = tensors[EMBEDDING].dtype == np.int8
    if is_binarized and not isinstance(embedding, Quantized):
        info("Marian left the embeddings in float32: they were quantized to 8 bits too")
    with as_import_error(files.model):
        return ModelFile(
            kind="int8" if is_binarized else "fp32",
            architecture=architecture,
            vocabulary=vocabulary,
            source_language=source or detected_source,
            target_language=target or detected_target,
            tensors=tensors,
            scales="tensor" if isinstance(embedding, Quantized) else "row",
            shortlist=shortlist,
        )


def _read_vocabulary(files: MarianFiles) -> Vocabulary:
    """Return the joint vocabulary. Several files are accepted only if they are identical."""
    if not files.vocabularies:
        raise HalfpintError(
            f"{files.model.parent} holds no SentencePiece vocabulary (*.spm). Name one with "
            "--vocab. A model with only a .yml vocabulary cannot be imported."
        )
    path_by_content = {}
    for path in files.vocabularies:
        with open_untrusted(path, MAX_VOCABULARY_BYTES) as stream:
            path_by_content[content := stream.read()] = path
    if len(path_by_content) > 1:
        raise HalfpintError(
            f"{' and '.join(map(str, path_by_content.values()))} differ, and halfpint needs one "
            "joint vocabulary. If the model has one, name it with --vocab."
        )
    with as_import_error(path):
        try:
            vocabulary = Vocabulary(content)
            vocabulary.pieces()
        except (RuntimeError, UnicodeDecodeError):
            raise ValueError("it is not a SentencePiece model") from None
        if not vocabulary.has_marian_ids:
            raise UnsupportedError("halfpint needs a vocabulary with eos_id 0 and unk_id 1")
    return vocabulary


def _read_shortlist(path: Path, vocabulary: Vocabulary) -> Shortlist | None:
    with open_untrusted(path, marian_shortlist.MAX_BYTES) as stream:
        has_magic = stream.read(len(marian_shortlist.MAGIC)) == marian_shortlist.MAGIC
        stream.seek(0)
        if has_magic or name_without_gz(path).endswith(".bin"):
            return marian_shortlist.read_binary(stream, len(vocabulary))
        return marian_shortlist.read_lexical_table(path, vocabulary)


def _detect_languages(model: Path) -> tuple[str, str]:
    """Return the languages from an export's manifest, or from a Firefox model's file name."""
    manifest = Manifest.load(model.parent)
    if manifest and name_without_gz(model) in manifest.files:
        return manifest.languages
    pair = re.match(r"model\.([a-z]{2})-?([a-z]{2})\.intgemm", model.name)
    return (pair[1], pair[2]) if pair else (UNDETERMINED, UNDETERMINED)
