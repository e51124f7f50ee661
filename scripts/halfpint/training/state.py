"""All that training must remember to go on after a kill, and its checkpoint file.

Batches, dropout and the rate are functions of the seed and the update, so none is stored.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch

from halfpint.formats.tensor_file import Format, Tensors
from halfpint.models.network import Network

FORMAT = Format(noun="checkpoint", key="halfpint-checkpoint", version=1, remedy="")


class Score(NamedTuple):
    bleu: float
    loss: float

    def beats(self, other: "Score") -> bool:
        """The loss decides where BLEU cannot: at 0, at 100, and on very short references."""
        return (self.bleu, -self.loss) > (other.bleu, -other.loss)


class Best(NamedTuple):
    update: int
    score: Score
    tensors: Tensors


@dataclass
class TrainingState:
    model: Network
    optimizers: list[torch.optim.Optimizer]
    fingerprint: dict[str, object] = field(default_factory=dict)  # What the result depends on.
    update: int = 0
    best: Best | None = None
    longest_wait: int = 0  # The most validations in a row without a gain, before the best one.
    failures: list[int] = field(default_factory=list)  # The updates that were rolled back from.
    found_rate: float | None = None  # By the range test.

    def save(self, path: Path, old: Path | None = None) -> None:
        tensors = _prefixed("model", self.model.export_tensors())
        for number, optimizer in enumerate(self.optimizers):
            for index, slots in optimizer.state_dict()["state"].items():
                arrays = {slot: value.cpu().numpy() for slot, value in slots.items()}
                tensors |= _prefixed(f"optimizer{number}/{index}", arrays)
        header: dict[str, object] = {
            "fingerprint": self.fingerprint,
            "update": self.update,
            "best": None,
            "longest_wait": self.longest_wait,
            "failures": self.failures,
            "found_rate": self.found_rate,
        }
        if self.best:
            tensors |= _prefixed("best", self.best.tensors)
            header["best"] = {"update": self.best.update, **self.best.score._asdict()}
        FORMAT.write(path, header, tensors, old)

    def restore(self, header: Mapping[str, Any], tensors: Tensors) -> None:
        self.update = header["update"]
        self.failures, self.found_rate = header.get("failures", []), header.get("found_rate")
        self.longest_wait, self.best = header.get("longest_wait", 0), None
        self.model.import_tensors(_under("model", tensors))
        for number, optimizer in enumerate(self.optimizers):
            slots: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
            for name, value in _under(f"optimizer{number}", tensors).items():
                index, slot = name.split("/")
                slots[int(index)][slot] = torch.tensor(value)
            optimizer.load_state_dict(optimizer.state_dict() | {"state": slots})
        if best := header["best"]:
            self.best = Best(
                best["update"], Score(best["bleu"], best["loss"]), _under("best", tensors)
            )

    def start_again(self, weights: Tensors) -> None:
        self.update, self.best, self.longest_wait = 0, None, 0
        self.model.import_tensors(weights)
        for optimizer in self.optimizers:
            optimizer.state.clear()


def _prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {
        name.removeprefix(start): tensor
        for name, tensor in tensors.items()
        if name.startswith(start)
    }
