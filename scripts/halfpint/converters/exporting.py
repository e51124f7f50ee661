"""Export a model file to a folder that another engine can load."""

import hashlib
from pathlib import Path

from halfpint.converters import NO_TARGET_TAGS, ONE_WAY_TARGETS, Files, incompatibilities, marian
from halfpint.converters.huggingface import writing
from halfpint.converters.manifest import MANIFEST, Manifest
from halfpint.formats.layout import ExportTarget
from halfpint.formats.model_file import ModelFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra
from halfpint.utils.files import write_bytes
from halfpint.utils.logging import info


def export_model(path: Path, target: ExportTarget, folder: Path, calibration: list[str]) -> None:
    """Write the model for `target` into `folder`, replacing only an unmodified earlier export."""
    model = ModelFile.load(path)
    if reasons := [reason for _, reason in incompatibilities(model.architecture, target)]:
        other = "marian" if model.architecture.start == "zero" else "huggingface"
        remedy = f"Train such a student, or use --to {other}."
        raise HalfpintError(f"cannot export {path}: {'; '.join(reasons)}. {remedy}")
    if model.bidirectional_pair and target in ONE_WAY_TARGETS:
        raise HalfpintError(
            f"cannot export {path}, which is bidirectional: {NO_TARGET_TAGS}. Use --to "
            "ctranslate2 or huggingface, or train a student for each direction."
        )
    if folder.exists() and not folder.is_dir():
        raise HalfpintError(f"{folder} is a file. Give a folder as --output.")
    files = _convert(model, target, calibration)

    earlier = Manifest.load(folder)
    replaced = [old for old in sorted(folder.glob("*")) if earlier and earlier.matches(old)]
    for new in (folder / name for name in files):
        if new.exists() and new not in replaced:
            raise HalfpintError(
                f"{new} is not as an earlier export left it, and would be lost. "
                "Move it away, or choose another --output."
            )
    # Delete the old files, then write the manifest, then the new files: no kill leaves a mixture.
    for old in replaced:
        old.unlink()
    if removed := [old.name for old in replaced if old.name not in files]:
        info(f"removed the earlier export's {', '.join(removed)}")
    manifest = Manifest(
        engine=target,
        languages=(model.source_language, model.target_language),
        files=list(files),
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    write_bytes(folder / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
    for name, content in files.items():
        write_bytes(folder / name, content)
    info(f"wrote {', '.join(files)} to {folder}")


def _convert(model: ModelFile, target: ExportTarget, calibration: list[str]) -> Files:
    if model.architecture.positions != "marian" and target in ("bergamot", "marian"):
        info("Marian's positional encodings differ a little from this model's, so lines may too")
    if tag := model.example_tag:
        info(f"start each source with its target's tag, such as {tag}, as a piece of its own")
    if target == "huggingface":
        return writing.export(model)
    if target == "bergamot":
        from halfpint.converters import bergamot  # Only this export needs torch.

        return bergamot.export(model, calibration)
    if target == "ctranslate2":
        require_extra("--to ctranslate2", "ctranslate2", "ctranslate2")
        from halfpint.converters import ctranslate2

        return ctranslate2.export(model)
    return marian.export(model)
