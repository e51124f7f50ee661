"""Record a training's losses, learning rates and scores in JSON Lines and for TensorBoard."""

import json
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from halfpint.formats import layout
from halfpint.formats.curves import read_points
from halfpint.utils.files import write_lines


class CurveWriter:
    """Continue the curves after `update`. Later points are dropped: that work is being redone."""

    def __init__(self, folder: Path, update: int) -> None:
        self._path = folder / layout.CURVES
        kept = [point for point in read_points(folder) if update and point["update"] <= update]
        write_lines(self._path, map(json.dumps, kept))
        for event_file in folder.glob("events.out.tfevents.*"):
            event_file.unlink()
        self._events = EventsWriter(str(folder / "events"))
        self._write_events(kept)

    def add(self, update: int, **metrics: float) -> None:
        point = {"update": update, **metrics}
        with self._path.open("a") as stream:
            stream.write(f"{json.dumps(point)}\n")
        self._write_events([point])

    def close(self) -> None:
        self._events.close()

    def _write_events(self, points: list[dict[str, float]]) -> None:
        for point in points:
            for name in point.keys() - {"update"}:
                summary = scalar(name, point[name])
                self._events.write_event(Event(step=point["update"], summary=summary))
        self._events.flush()
