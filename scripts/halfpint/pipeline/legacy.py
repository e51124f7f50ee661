"""Find the students that a release before guided alignment began, so that none is retrained.

Such a student keeps that release's defaults: no guided alignment, and no inline terms. A run lists
them once, when this release first works in its folder. A new run's list is empty.
"""

from contextlib import suppress
from pathlib import Path

from halfpint.formats import layout
from halfpint.formats.variants import FP32
from halfpint.pipeline.records import Record
from halfpint.utils.files import read_json, write_json


def find_legacy_students(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return list(map(str, read_json(folder / layout.LEGACY_STUDENTS)["students"]))
    traces = (path for name in ("students", "checkpoints") for path in folder.glob(f"{name}/*/"))
    return sorted(name for name in {path.name for path in traces} if _is_legacy(folder, name))


def _is_legacy(folder: Path, student: str) -> bool:
    """Go by the student's records, as the list may have been lost, or else by the run's files."""
    jobs = f"{FP32.rule}.{student}", f"mix_corpus.{student}.{FP32}"
    training, mix = (Record.read(folder / layout.record(job)) for job in jobs)
    if mix and "terms" in mix.settings.get("settings", {}).get("augment", {}):
        return False
    if training:
        return "guided_alignment" not in training.settings.get("settings", {})
    return not any(folder.glob(f"data/**/{layout.ALIGNMENT}"))


def save_legacy_students(folder: Path, students: list[str]) -> None:
    write_json(folder / layout.LEGACY_STUDENTS, {"students": students})
