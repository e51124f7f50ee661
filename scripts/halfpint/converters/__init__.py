"""Import and export models in the formats of Marian, Bergamot and CTranslate2."""

import math
from collections.abc import Iterator

from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import ExportTarget

Files = dict[str, bytes]  # The content of each exported file, by its name.

BERGAMOT_MULTIPLES = {"width": 64, "feed_forward": 64, "vocab_size": 8}


def incompatibilities(
    architecture: Architecture, target: ExportTarget
) -> Iterator[tuple[str, str]]:
    """Yield each key of the architecture that the `target` engine cannot run, and the reason."""
    if target == "ctranslate2" and architecture.decoder != "attention":
        yield "decoder", "CTranslate2 has no SSRU, so it needs decoder: attention"
    if target == "bergamot":
        for key, multiple in BERGAMOT_MULTIPLES.items():
            if (size := getattr(architecture, key)) % multiple:
                next_valid = math.ceil(size / multiple) * multiple
                need = f"{key} to be a multiple of {multiple}, such as {next_valid}, not {size}"
                yield key, f"Bergamot's 8-bit matrix multiplication needs {need}"
