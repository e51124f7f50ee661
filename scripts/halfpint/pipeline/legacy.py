"""Find the students that a release before guided alignment began, so that none is retrained.

Such a student keeps that release's defaults: no guided alignment, and no inline terms. A run lists
them once, when this release first works in its folder. A new run's list is empty.
"""

from contextlib import suppress
from pathlib import Path

from halfpint.formats import layout
from halfpint.utils.files import read_json, write_json


def find_legacy_students(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return list(map(str, read_json(folder / layout.LEGACY_STUDENTS)["students"]))
    if any(folder.glob(f"data/**/{layout.ALIGNMENT}")):  # The list was lost.
        return []
    traces = (
        path for parent in ("students", "checkpoints") for path in folder.glob(f"{parent}/*/")
    )
    return sorted({path.name for path in traces})


def save_legacy_students(folder: Path, students: list[str]) -> None:
    write_json(folder / layout.LEGACY_STUDENTS, {"students": students})
