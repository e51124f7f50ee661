"""Choose the Python that jobs run: Snakemake's, or with `--sdm conda` the conda environment's."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from halfpint.inference.native import EXTENSION
from halfpint.pipeline import WORKFLOW
from halfpint.utils.files import atomic_folder, write_bytes

ENVIRONMENT = WORKFLOW / "envs/halfpint.yaml"
# The conda environment holds only dependencies, so that it never runs an older halfpint.
PACKAGE_COPY = Path(".snakemake/package")


def halfpint_command(*, conda: bool) -> list[str]:
    python = ["env", f"PYTHONPATH={PACKAGE_COPY}", "python"] if conda else [sys.executable]
    return [*python, "-u", "-m", "halfpint"]


def environment_file(run_folder: Path) -> Path:
    """Return the conda file, with the Python version that the native engine was built for."""
    original = ENVIRONMENT.read_text(encoding="utf-8")
    adapted = re.sub(r"python=[\d.]+", f"python=3.{sys.version_info.minor}", original)
    if adapted == original:
        return ENVIRONMENT
    write_bytes(path := run_folder / ".snakemake" / ENVIRONMENT.name, adapted.encode())
    return path


def copy_package(run_folder: Path) -> None:
    """Copy this package into the run's folder, where jobs in the conda environment import it."""
    ignore = shutil.ignore_patterns(WORKFLOW.name, "__pycache__")
    with atomic_folder(run_folder / PACKAGE_COPY) as copy:
        shutil.copytree(WORKFLOW.parent, copy / "halfpint", ignore=ignore)
        # An editable install keeps the native engine outside the package's folder.
        if (extension := find_spec(EXTENSION)) and extension.origin:
            shutil.copy(extension.origin, copy / "halfpint/inference")
