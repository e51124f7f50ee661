"""Other engines' formats, and which models each engine can run. See docs/deploying.md."""

import math
from collections.abc import Iterator

from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import ExportTarget

Files = dict[str, bytes]  # An export: the content of each file, by its name.

BERGAMOT_MULTIPLES = {"width": 64, "feed_forward": 64, "vocab_size": 8}


def incompatibilities(shape: Architecture, target: ExportTarget) -> Iterator[tuple[str, str]]:
    """Each key of the architecture that `target` cannot run, and why."""
    if target == "ctranslate2" and shape.decoder != "attention":
        yield "decoder", "CTranslate2 has no SSRU, so it needs decoder: attention"
    if target == "bergamot":
        for key, multiple in BERGAMOT_MULTIPLES.items():
            if (size := getattr(shape, key)) % multiple:
                fitting = math.ceil(size / multiple) * multiple
                need = f"{key} to be a multiple of {multiple}, such as {fitting}, not {size}"
                yield key, f"Bergamot's 8-bit products need {need}"
