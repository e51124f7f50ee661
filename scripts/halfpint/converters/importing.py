"""Import a model, its vocabulary and its shortlist from the files of Marian or Bergamot."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from halfpint.converters import marian_bin, marian_npz, marian_shortlist, options, vocabularies
from halfpint.converters.discovery import MarianFiles, side_of, uncompressed_name
from halfpint.converters.embeddings import select_rows
from halfpint.converters.languages import Stated, in_firefox_name, with_languages
from halfpint.converters.manifest import Manifest
from halfpint.converters.parameters import Quantized, from_marian
from halfpint.converters.safe_reading import UnsupportedError, as_import_error, open_untrusted
from halfpint.formats.model_file import (
    EMBEDDING,
    MULTIPLE,
    SOURCE_EMBEDDING,
    UNDETERMINED,
    ModelFile,
)
from halfpint.formats.shortlist import Shortlist
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info


def import_model(files: MarianFiles, source: str | None, target: str | None) -> ModelFile:
    """Return the model in `files`. A language that is None is detected from them, if possible."""
    with open_untrusted(files.model) as stream:
        reader = marian_npz if uncompressed_name(files.model).endswith(".npz") else marian_bin
        parameters, yaml = reader.read(stream)
        if yaml is None:
            raise ValueError(f"it lacks {options.OPTIONS_ITEM}, so its architecture is unknown")
        embedding = parameters.get("Wemb", parameters.get("decoder_Wemb"))
        shape = np.shape(embedding.integers if isinstance(embedding, Quantized) else embedding)
        architecture = options.to_architecture(yaml, vocab_size=shape[0] if shape else 1)
        tensors = from_marian(parameters, architecture)

    sizes = len(tensors.get(SOURCE_EMBEDDING, tensors[EMBEDDING])), len(tensors[EMBEDDING])
    vocabulary, rows = _read_vocabulary(files, sizes)
    is_renumbered = any(side != list(range(len(side))) for side in rows)
    if is_renumbered and files.shortlist:
        raise HalfpintError(
            f"{files.shortlist} has ids that the import changes. Add --no-shortlist."
        )
    architecture, tensors = select_rows(architecture, tensors, *rows)
    shortlist = _read_shortlist(files.shortlist, vocabulary) if files.shortlist else None
    is_binarized = tensors[EMBEDDING].dtype == np.int8
    if is_binarized and not isinstance(embedding, Quantized):
        info("Marian left the embeddings in float32: they were quantized to 8 bits too")
    with as_import_error(files.model):
        model = ModelFile(
            kind="int8" if is_binarized else "fp32",
            architecture=architecture,
            vocabulary=vocabulary,
            source_language=UNDETERMINED,
            target_language=UNDETERMINED,
            tensors=tensors,
            scales="tensor" if isinstance(embedding, Quantized) else "row",
            shortlist=shortlist,
        )
    manifest = Manifest.load(files.model.parent)
    if manifest and uncompressed_name(files.model) in manifest.files:
        own_source, own_target = manifest.languages
        source, target = (
            source or own_source,
            target or (None if own_target == MULTIPLE else own_target),
        )
    return with_languages(model, _stated_languages(files), source, target)


def _read_vocabulary(
    files: MarianFiles, sizes: Sequence[int]
) -> tuple[Vocabulary, list[list[int]]]:
    """Return the vocabulary, and for each side the row of its table that each piece has."""
    paths = _source_and_target(files)
    models = list(map(vocabularies.read_sentencepiece, paths))
    if files.piece_lists:
        piece_lists = _read_piece_lists(files, sizes)
        with as_import_error(files.piece_lists[0]):
            return vocabularies.join_sides(models, piece_lists)

    sides = list(map(Vocabulary, models))
    for path, side, size in zip(paths, sides, sizes, strict=True):
        with as_import_error(path):
            if not side.has_marian_ids:
                raise UnsupportedError("halfpint needs a vocabulary with eos_id 0 and unk_id 1")
        _check_size(path, len(side), files.model, size)
    if sizes[0] == sizes[1]:
        return Vocabulary.from_parts(models[0], models[1]), [list(range(size)) for size in sizes]
    with as_import_error(paths[0]):
        return vocabularies.join_sides(models, [side.pieces() for side in sides])


def _read_piece_lists(files: MarianFiles, sizes: Sequence[int]) -> list[list[str]]:
    """Return each side's pieces by id, from OPUS-MT's joint list or its two lists."""
    paths = files.piece_lists
    if len(paths) > 1 and list(map(side_of, paths)) != ["source", "target"]:
        names = " and ".join(path.name for path in paths)
        raise HalfpintError(f"{files.model.parent} has both {names}. Keep the model's own.")
    piece_lists = list(map(_read_piece_list, paths))
    for side, size in zip((0, -1), sizes, strict=True):
        _check_size(paths[side], len(piece_lists[side]), files.model, size)
    return [piece_lists[0], piece_lists[-1]]


def _check_size(path: Path, piece_count: int, model: Path, row_count: int) -> None:
    if piece_count != row_count:
        raise HalfpintError(
            f"{path} has {piece_count:,} pieces, but {model} has {row_count:,}. "
            "Name the model's own vocabulary with --vocab."
        )


def _source_and_target(files: MarianFiles) -> tuple[Path, Path]:
    """Return each side's SentencePiece model. Different files must say which side they are for."""
    paths = files.vocabularies
    if not paths:
        raise HalfpintError(
            f"{files.model.parent} holds no SentencePiece vocabulary (*.spm). Name one with "
            "--vocab. A model whose text was cut by subword-nmt's BPE cannot be imported."
        )
    if list(map(side_of, paths)) == ["source", "target"]:
        return paths[0], paths[1]
    if len(paths) == 1 and (side := side_of(paths[0])) and "vocab." in paths[0].name:
        raise HalfpintError(f"{paths[0]} is only the {side}'s vocabulary. Put the other beside it.")
    if len(set(map(vocabularies.read_sentencepiece, paths))) > 1:
        raise HalfpintError(
            f"{' and '.join(map(str, paths))} differ. If the model has a joint vocabulary, name it "
            "with --vocab. If it has two, call them source.spm and target.spm."
        )
    return paths[0], paths[0]


def _read_piece_list(path: Path) -> list[str]:
    """Return the pieces of a Marian vocabulary by id: a YAML mapping, or one piece on each line."""
    with open_untrusted(path, vocabularies.MAX_BYTES) as stream:
        # Marian writes a few control characters as bytes that are no UTF-8.
        text = stream.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if not uncompressed_name(path).endswith(".yml"):
            return text.removesuffix("\n").split("\n")
        entries = []
        text = re.sub(r"(?m)^\? (.*)\n: ", "\n\\1: ", text)  # YAML's form for an awkward key.
        for number, line in enumerate(text.split("\n"), start=1):
            # Marian writes characters that a YAML parser refuses, so that gets only the escapes.
            piece, _, piece_id = line.rpartition(": ")
            try:
                if line.strip() not in ("", "---") and not line.startswith("#"):
                    entries.append((_unquote(piece), int(piece_id)))
            except (ValueError, YAMLError):
                raise ValueError(f"line {number} is not `piece: id`") from None
        return vocabularies.pieces_by_id(entries)


def _unquote(piece: str) -> str:
    if not piece.startswith(('"', "'")):
        return piece
    if piece[0] == "'" or "\\" not in piece:
        return piece[1:-1].replace("''", "'") if piece[0] == "'" else piece[1:-1]
    return str(YAML(typ="safe").load(piece))


def _read_shortlist(path: Path, vocabulary: Vocabulary) -> Shortlist | None:
    with open_untrusted(path, marian_shortlist.MAX_BYTES) as stream:
        has_magic = stream.read(len(marian_shortlist.MAGIC)) == marian_shortlist.MAGIC
        stream.seek(0)
        if has_magic or uncompressed_name(path).endswith(".bin"):
            return marian_shortlist.read_binary(stream, len(vocabulary))
        return marian_shortlist.read_lexical_table(path, vocabulary)


def _stated_languages(files: MarianFiles) -> Stated:
    """Return the languages in the link of OPUS-MT's README, or in a Firefox model's name."""
    if files.piece_lists and (readme := files.model.with_name("README.md")).is_file():
        text = readme.read_text(encoding="utf-8", errors="replace")
        if pair := re.search(r"-MT-models/(\w+)-(\w+)/", text):
            return pair[1], pair[2]
    return in_firefox_name(files.model.name)
