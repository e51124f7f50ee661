"""Tell a model's name on the Hugging Face hub from a path."""

import re
from pathlib import Path

FOREIGN_SUFFIXES = (".npz", ".bin", ".zip", ".gz", ".zst")  # Of other programs' model files.


def is_hub_name(location: Path, folder: Path = Path()) -> bool:
    """Return whether this has the form of `Helsinki-NLP/opus-mt-en-de`, and is no path.

    A relative path would start at `folder`.
    """
    is_file_name = location.suffix in (*FOREIGN_SUFFIXES, ".safetensors")
    has_form = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", location.as_posix())
    return bool(has_form) and not ((folder / location).parent.exists() or is_file_name)
