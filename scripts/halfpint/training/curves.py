"""A training's losses, rates and scores: in JSON Lines, and mirrored for TensorBoard."""

import json
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from halfpint.formats import layout
from halfpint.utils.files import read_json_lines, write_lines

Point = dict[str, float]


def read_points(folder: Path) -> list[Point]:
    return read_json_lines(folder / layout.CURVES)


class Curves:
    """Goes on after `update`. Later points are of work that was lost, or rolled back."""

    def __init__(self, folder: Path, update: int) -> None:
        self._path = folder / layout.CURVES
        kept = [point for point in read_points(folder) if update and point["update"] <= update]
        write_lines(self._path, map(json.dumps, kept))
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        self._events = EventsWriter(str(folder / "events"))
        for point in kept:
            self._mirror(point)
        self._events.flush()

    def add(self, update: int, **values: float) -> None:
        point = {"update": update, **values}
        with self._path.open("a") as lines:
            lines.write(f"{json.dumps(point)}\n")
        self._mirror(point)
        self._events.flush()

    def close(self) -> None:
        self._events.close()

    def _mirror(self, point: Point) -> None:
        for name in point.keys() - {"update"}:
            self._events.write_event(Event(step=point["update"], summary=scalar(name, point[name])))
