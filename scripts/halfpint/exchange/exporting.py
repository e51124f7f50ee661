"""An export as a whole: from a model file to a folder."""

from collections.abc import Sequence
from pathlib import Path

from halfpint.exchange import Files, marian, misfits
from halfpint.exchange.manifest import MANIFEST, Manifest
from halfpint.extras import require_extra
from halfpint.files import write_bytes
from halfpint.layout import Target
from halfpint.messages import HalfpintError, say
from halfpint.modelfile import ModelFile


def export_model(path: Path, target: Target, folder: Path, calibration: Sequence[str]) -> None:
    model = ModelFile.load(path)
    if reasons := [reason for _, reason in misfits(model.architecture, target)]:
        raise HalfpintError(
            f"cannot export {path}: {'; '.join(reasons)}. Train such a student, or use --to marian."
        )
    if folder.exists() and not folder.is_dir():
        raise HalfpintError(f"{folder} is a file. Give a folder as --output.")
    files = _files(model, target, calibration)

    earlier = Manifest.of(folder)
    replaced = set(earlier.files if earlier else ())
    for name in files.keys() - replaced:
        if (folder / name).exists():
            raise HalfpintError(
                f"{folder / name} is not from an earlier export, and would be lost. "
                "Choose another --output."
            )
    # Old files go first, and the list comes before the new ones: no kill leaves a mixture.
    for old in folder.glob("*"):
        if old.name in replaced:
            old.unlink()
    languages = (model.source_language, model.target_language)
    manifest = Manifest(engine=target, languages=languages, files=list(files))
    write_bytes(folder / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
    for name, content in files.items():
        write_bytes(folder / name, content)
    say(f"wrote {', '.join(files)} to {folder}")


def _files(model: ModelFile, target: Target, calibration: Sequence[str]) -> Files:
    if target == "bergamot":
        from halfpint.exchange import bergamot

        return bergamot.export(model, calibration)
    if target == "ctranslate2":
        require_extra("--to ctranslate2", "ctranslate2", "ctranslate2")
        from halfpint.exchange import ctranslate2

        return ctranslate2.export(model)
    return marian.export(model)
