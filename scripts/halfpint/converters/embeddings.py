"""Rearrange an imported model's embedding tables, as halfpint's vocabulary has its pieces."""

from dataclasses import replace
from typing import Any

import numpy as np

from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, scale_name
from halfpint.formats.tensor_file import Tensors

OUTPUT_BIAS = "embedding.bias"
NEVER_CHOSEN = -1e4  # The output bias of a row that only fills a table up.


def select_rows(
    architecture: Architecture, tensors: Tensors, source_ids: list[int], target_ids: list[int]
) -> tuple[Architecture, Tensors]:
    """Return the model with these rows of each side's table, and both filled to one size."""
    if SOURCE_EMBEDDING not in tensors and source_ids != target_ids:  # They can share it no longer.
        copies = {SOURCE_EMBEDDING: EMBEDDING, scale_name(SOURCE_EMBEDDING): scale_name(EMBEDDING)}
        tensors = tensors | {new: tensors[old] for new, old in copies.items() if old in tensors}
    size, selected = max(len(source_ids), len(target_ids)), dict(tensors)
    layouts = {OUTPUT_BIAS: (target_ids, NEVER_CHOSEN)}
    for table, ids in ((SOURCE_EMBEDDING, source_ids), (EMBEDDING, target_ids)):
        if table in tensors:
            layouts[table] = ids, 0
        if (scale := scale_name(table)) in tensors:
            layouts[scale] = ids, float(tensors[scale][0])
    for name, (ids, filler) in layouts.items():
        selected[name] = np.full((size, *tensors[name].shape[1:]), filler, tensors[name].dtype)
        selected[name][: len(ids)] = tensors[name][ids]
    source_embedding: Any = "separate" if SOURCE_EMBEDDING in tensors else "tied"
    return replace(architecture, vocab_size=size, source_embedding=source_embedding), selected
