"""Load libhalfpint, as `make library` builds it, for stopwatch.py."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests/support"))
from c_interface import Library, shared_library  # noqa: E402


def load(model, batch_size):
    library = Library(shared_library(ROOT / "build/engine"))
    handle = library.open(Path(model), dtype="int8", batch_size=batch_size)
    return lambda lines: library.translate(handle, "\n".join(lines)).split("\n")
