"""Find the model, the vocabulary and the shortlist among the files of a Marian folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from halfpint.converters.safe_reading import COMPRESSED_SUFFIXES
from halfpint.utils.errors import HalfpintError

# These match Marian's training state, hidden files, and Firefox's quality estimator.
IGNORED_SUFFIXES = (".optimizer.npz", ".orig.npz", ".checkpoint.npz")
IGNORED_PREFIXES = (".", "qualitymodel", "quality_model")


class MarianFiles(NamedTuple):
    """These are the paths that one import reads."""

    model: Path
    vocabularies: list[Path]  # SentencePiece models: a joint one, or the source's and the target's.
    shortlist: Path | None
    piece_lists: Sequence[Path] = ()  # OPUS-MT's ids: a joint list, or one for each side.

    @property
    def paths(self) -> list[Path]:
        shortlists = [self.shortlist] if self.shortlist else []
        return [self.model, *self.vocabularies, *self.piece_lists, *shortlists]


def uncompressed_name(path: Path) -> str:
    return path.stem if path.suffix in COMPRESSED_SUFFIXES else path.name


def find_files(
    location: Path, vocabulary: Path | None, shortlist: Path | Literal[False] | None
) -> MarianFiles:
    """Return the files for a folder, or for a model in one. Each None is searched for there."""
    if not location.exists():
        raise HalfpintError(f"{location} does not exist. Give the folder of a Marian model.")
    folder = location if location.is_dir() else location.parent
    files = {  # If a file is there both plain and compressed, the plain one wins.
        uncompressed_name(path): path
        for path in sorted(folder.iterdir(), reverse=True)
        if path.is_file() and not path.name.lower().startswith(IGNORED_PREFIXES)
    }

    def ending_in(*suffixes: str) -> list[Path]:
        return [path for name, path in sorted(files.items()) if name.endswith(suffixes)]

    shortlists = [
        path
        for path in ending_in(".bin")
        if path.name.startswith(("lex", "shortlist")) or ".s2t" in path.name
    ]
    not_models = {*shortlists, *ending_in(*IGNORED_SUFFIXES), shortlist}
    models = [path for path in ending_in(".npz", ".bin") if path not in not_models]
    model = _at_most_one(models if location.is_dir() else [location], "Give one, not the folder")
    if not model:
        raise HalfpintError(f"{folder} holds no .npz or .bin model. Give the model's folder.")
    if shortlist is None:
        shortlists = shortlists or ending_in(".s2t", ".s2t.pruned")
        shortlist = _at_most_one(shortlists, "Name one with --shortlist")
    vocabularies = [vocabulary] if vocabulary else _source_first(ending_in(".spm"))
    piece_lists = [path for path in ending_in(".yml", ".vocab") if "vocab" in path.name]
    # SentencePiece writes a list of scores beside each model, which is not the network's list.
    piece_lists = [
        path
        for path in piece_lists
        if not re.fullmatch(r"(source|target)(\.spm)?\.vocab", uncompressed_name(path))
    ]
    is_opus_mt = not vocabulary and {"source.spm", "target.spm"} <= files.keys()
    return MarianFiles(
        model, vocabularies, shortlist or None, _source_first(piece_lists) if is_opus_mt else ()
    )


def side_of(path: Path) -> Literal["source", "target"] | None:
    """Return the side that a name such as `srcvocab.enja.spm` or `target.spm` stands for."""
    if re.search(r"(?<![a-z])(src|source)", path.name):
        return "source"
    return "target" if re.search(r"(?<![a-z])(trg|tgt|target)", path.name) else None


def _source_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: side_of(path) != "source")


def _at_most_one(paths: list[Path], remedy: str) -> Path | None:
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise HalfpintError(f"{paths[0].parent} has several candidates: {names}. {remedy}.")
    return paths[0] if paths else None
