"""Find the results that the config no longer asks for, such as a renamed student's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from halfpint.formats import layout
from halfpint.pipeline.job import Job

MAX_NAMED = 8


def find_leftovers(jobs: Sequence[Job], folder: Path) -> list[Path]:
    """Return the files among the results that no job writes. A folder of only such is one entry."""
    outputs = {path for job in jobs for path in job.outputs}
    parents = {parent for path in outputs for parent in path.parents}

    def search(path: Path) -> Iterator[Path]:
        if path in parents:
            for child in sorted((folder / path).glob("[!.]*")):
                yield from search(path / child.name)
        elif path not in outputs and _has_content(folder / path):
            yield path

    return [leftover for top in layout.RESULT_FOLDERS for leftover in search(top)]


def describe_leftovers(leftovers: Sequence[Path]) -> str:
    more = f", and {len(leftovers) - MAX_NAMED} more" if len(leftovers) > MAX_NAMED else ""
    return (
        "left over from an earlier config, and no part of this run's report: "
        f"{', '.join(map(str, leftovers[:MAX_NAMED]))}{more}. Delete what you no longer need."
    )


def _has_content(path: Path) -> bool:
    return path.is_file() or any(child.is_file() for child in path.rglob("*"))
