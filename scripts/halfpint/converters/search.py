"""Telling which of a folder's files are the model, the vocabulary and the shortlist."""

from pathlib import Path
from typing import Literal, NamedTuple

from halfpint.utils.errors import HalfpintError

# What Marian saves beside a model while it trains, and Firefox's quality estimator.
OTHER_ENDINGS = (".optimizer.npz", ".orig.npz", ".checkpoint.npz")
OTHER_BEGINNINGS = (".", "qualitymodel", "quality_model")


class Found(NamedTuple):
    model: Path
    vocabularies: list[Path]
    shortlist: Path | None


def plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def find_files(
    given: Path, vocabulary: Path | None, shortlist: Path | Literal[False] | None
) -> Found:
    """`given` is a folder, or the model in one. What is None is looked for there."""
    if not given.exists():
        raise HalfpintError(f"{given} does not exist. Give the folder of a Marian model.")
    folder = given if given.is_dir() else given.parent
    # Of a file and its gzipped twin, the plain one wins.
    files = {
        plain_name(path): path
        for path in sorted(folder.iterdir(), reverse=True)
        if path.is_file() and not path.name.lower().startswith(OTHER_BEGINNINGS)
    }

    def ending(*endings: str) -> list[Path]:
        return [path for name, path in sorted(files.items()) if name.endswith(endings)]

    lists = [
        path
        for path in ending(".bin")
        if path.name.startswith(("lex", "shortlist")) or ".s2t" in path.name
    ]
    others = {*lists, *ending(*OTHER_ENDINGS), shortlist}
    models = [path for path in ending(".npz", ".bin") if path not in others]
    model = _only(models, "Give one in place of the folder") if given.is_dir() else given
    if not model:
        raise HalfpintError(
            f"{folder} holds no .npz or .bin model. Give the folder that the model lies in."
        )
    if shortlist is None:
        shortlist = _only(lists or ending(".s2t", ".s2t.pruned"), "Name one with --shortlist")
    return Found(model, [vocabulary] if vocabulary else ending(".spm"), shortlist or None)


def _only(paths: list[Path], remedy: str) -> Path | None:
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise HalfpintError(f"{paths[0].parent} offers a choice: {names}. {remedy}.")
    return paths[0] if paths else None
