"""Which Python the jobs run: Snakemake's own, or with `--sdm conda` that of envs/halfpint.yaml."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from halfpint.inference.native import EXTENSION
from halfpint.pipeline import WORKFLOW
from halfpint.utils.files import atomic_folder, write_bytes

ENVIRONMENT = WORKFLOW / "envs/halfpint.yaml"
# The environment holds only dependencies, so that it never runs an older halfpint than this one.
PACKAGE_COPY = Path(".snakemake/package")
MODULE = ["-u", "-m", "halfpint"]


def command(*, conda: bool) -> list[str]:
    python = ["env", f"PYTHONPATH={PACKAGE_COPY}", "python"] if conda else [sys.executable]
    return [*python, *MODULE]


def environment_file(run_folder: Path) -> Path:
    """With this Python's version, which the native engine was built for."""
    stated = ENVIRONMENT.read_text(encoding="utf-8")
    fitting = re.sub(r"python=[\d.]+", f"python=3.{sys.version_info.minor}", stated)
    if fitting == stated:
        return ENVIRONMENT
    write_bytes(own := run_folder / ".snakemake" / ENVIRONMENT.name, fitting.encode())
    return own


def copy_package(run_folder: Path) -> None:
    skipped = shutil.ignore_patterns(WORKFLOW.name, "__pycache__")
    with atomic_folder(run_folder / PACKAGE_COPY) as place:
        shutil.copytree(WORKFLOW.parent, place / "halfpint", ignore=skipped)
        if (built := find_spec(EXTENSION)) and built.origin:  # In a clone it lies elsewhere.
            shutil.copy(built.origin, place / "halfpint/inference")
