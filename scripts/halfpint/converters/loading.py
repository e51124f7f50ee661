"""Import a model from any place that people keep one: the hub, a folder, a zip file or a file."""

import hashlib
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Literal

from halfpint.converters import huggingface
from halfpint.converters.discovery import find_files
from halfpint.converters.huggingface import hub, reading
from halfpint.converters.importing import import_model
from halfpint.converters.manifest import MANIFEST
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
            model, inputs = import_model(files, source, target), files.paths
        elif vocabulary or shortlist:
            raise HalfpintError(
                f"{weights.parent} is a folder of transformers. Leave out --vocab and --shortlist."
            )
        else:
            model, inputs = reading.import_folder(weights.parent, source, target), [weights]
    return model, [location] if is_zip else inputs


def as_model_file(location: Path, checksums: Checksums) -> Path:
    """Return a halfpint file as it is, and for another model its import, which is cached.

    A hub name is looked up only once, so that a new commit there never repeats a run.
    """
    if not _needs_import(location):
        return location
    if is_hub_name(location):
        name = location.as_posix().replace("/", "--")
    else:
        states = {path.name: checksums.of(path) for path in _files_of(location) if path.is_file()}
        name = hashlib.sha256(sorted_json(states).encode()).hexdigest()[:32]
    if not (cached := cache_folder() / "models" / f"{name}.safetensors").is_file():
        import_from(location)[0].save(cached)
        info(f"imported {location} as {cached}")
    return cached


def _files_of(location: Path) -> list[Path]:
    """Return the files that an import may read. The folder's others are not the model's."""
    if location.suffix == ".zip" and location.is_file():
        return [location]
    if weights := _transformers_weights(location):
        return [weights, *map(weights.with_name, (huggingface.CONFIG, *huggingface.OTHER_FILES))]
    files = find_files(location, None, None)
    return [*files.paths, *map(files.model.with_name, (huggingface.CARD, MANIFEST))]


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
