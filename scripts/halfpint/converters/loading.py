"""Import a model from any place that people keep one: the hub, a folder, a zip file or a file."""

import hashlib
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Literal

from halfpint.converters import huggingface
from halfpint.converters.discovery import find_files
from halfpint.converters.huggingface import hub, reading
from halfpint.converters.importing import import_model
from halfpint.converters.safe_reading import unzipped
from halfpint.data.download import cache_folder
from halfpint.formats.model_file import ModelFile
from halfpint.utils.checksums import Checksums
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import sorted_json
from halfpint.utils.hub_names import FOREIGN_SUFFIXES, is_hub_name
from halfpint.utils.logging import info


def import_from(
    location: Path,
    source: str | None = None,
    target: str | None = None,
    vocabulary: Path | None = None,
    shortlist: Path | Literal[False] | None = None,
) -> tuple[ModelFile, list[Path]]:
    """Return the model and the files that it came from. Each None is taken from those files."""
    location = hub.download(str(location)) if is_hub_name(location) else location
    is_zip = location.suffix == ".zip" and location.is_file()
    with unzipped(location) if is_zip else nullcontext(location) as path:
        if not (weights := _transformers_weights(path)):
            files = find_files(path, vocabulary, shortlist)
            inputs = [files.model, *files.vocabularies, *files.piece_lists, files.shortlist]
            model = import_model(files, source, target)
        elif vocabulary or shortlist:
            raise HalfpintError(
                f"{weights.parent} is a folder of transformers. Leave out --vocab and --shortlist."
            )
        else:
            model, inputs = reading.import_folder(weights.parent, source, target), [weights]
    return model, [location] if is_zip else list(filter(None, inputs))


def as_model_file(location: Path, checksums: Checksums) -> Path:
    """Return a halfpint file as it is, and for another model its import, which is cached.

    A hub name is looked up only once, so that a new commit there never repeats a run.
    """
    if not _needs_import(location):
        return location
    if is_hub_name(location):
        name = location.as_posix().replace("/", "--")
    else:
        folder = location if location.is_dir() else location.parent
        files = [location] if location.suffix == ".zip" else sorted(folder.glob("[!.]*"))
        states = {path.name: checksums.of(path) for path in files if path.is_file()}
        contents = sorted_json([states, location.name if location.is_file() else None])
        name = hashlib.sha256(contents.encode()).hexdigest()[:32]
    if not (cached := cache_folder() / "models" / f"{name}.safetensors").is_file():
        import_from(location)[0].save(cached)
        info(f"imported {location} as {cached}")
    return cached


def _needs_import(location: Path) -> bool:
    if not location.is_file():
        return location.is_dir() or is_hub_name(location)
    if location.suffix not in FOREIGN_SUFFIXES and not _transformers_weights(location):
        return False
    with suppress(HalfpintError):  # A halfpint file may have any name.
        return not ModelFile.load(location)
    return True


def _transformers_weights(location: Path) -> Path | None:
    """Return where the weights of a folder of transformers should be, or None for Marian's."""
    folder = location.parent if location.name in huggingface.WEIGHT_FILES else location
    candidates = [folder / name for name in huggingface.WEIGHT_FILES]
    weights = next(filter(Path.is_file, candidates), None)
    has_marian_model = any(folder.glob("*.npz*")) or any(folder.glob("model*.bin*"))
    if not (folder / huggingface.CONFIG).is_file() or (has_marian_model and not weights):
        return None
    return weights or candidates[0]
