"""Rearrange an imported model's embedding tables, as halfpint's vocabulary has its pieces."""

from collections.abc import Sequence

import numpy as np

from halfpint.formats.model_file import EMBEDDING, SOURCE_EMBEDDING, scale_name
from halfpint.formats.tensor_file import Tensors

OUTPUT_BIAS = "embedding.bias"
NEVER_CHOSEN = -1e4  # The output bias of a row that only fills a table up.


def select_rows(tensors: Tensors, source_ids: Sequence[int], target_ids: Sequence[int]) -> Tensors:
    """Return the tensors with these rows of each side's table, and both filled to one size.

    A tied table gets the target's rows.
    """
    size, selected = max(len(source_ids), len(target_ids)), dict(tensors)
    layouts = {OUTPUT_BIAS: (target_ids, NEVER_CHOSEN)}
    for table, ids in ((SOURCE_EMBEDDING, source_ids), (EMBEDDING, target_ids)):
        if table in tensors:
            layouts[table] = ids, 0
        if (scale := scale_name(table)) in tensors:
            layouts[scale] = ids, float(tensors[scale][0])
    for name, (ids, filler) in layouts.items():
        selected[name] = np.full((size, *tensors[name].shape[1:]), filler, tensors[name].dtype)
        selected[name][: len(ids)] = tensors[name][list(ids)]
    return selected
