"""Read a training's curves, which are JSON Lines that the trainer appends to."""

import json
from contextlib import suppress
from pathlib import Path

from halfpint.formats import layout

Point = dict[str, float]  # An `update`, and the metrics that were measured there.


def read_points(folder: Path) -> list[Point]:
    """Return the points in a folder of metrics, up to any that is cut short or damaged."""
    points = []
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        for line in (folder / layout.CURVES).read_bytes().split(b"\n")[:-1]:
            point = {name: float(value) for name, value in json.loads(line).items()}
            points.append(point | {"update": int(point["update"])})
    return points
