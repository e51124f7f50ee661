"""All that training must remember to go on after a kill, and its checkpoint file.

Batches, dropout and the rate are functions of the seed and the update, so none is stored.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch

from halfpint.messages import HalfpintError, say, warn
from halfpint.model.network import Network
from halfpint.tensorfile import Format, Tensors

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

    def save(self, path: Path) -> None:
        tensors = _prefixed("model", self.model.export_tensors())
        for number, optimizer in enumerate(self.optimizers):
            for index, slots in optimizer.state_dict()["state"].items():
                arrays = {slot: value.cpu().numpy() for slot, value in slots.items()}
                tensors |= _prefixed(f"optimizer{number}/{index}", arrays)
        header: dict[str, object] = {
            "fingerprint": self.fingerprint,
            "update": self.update,
            "best": None,
        }
        if self.best:
            tensors |= _prefixed("best", self.best.tensors)
            header["best"] = {"update": self.best.update, **self.best.score._asdict()}
        FORMAT.write(path, header, tensors)

    def resume(self, path: Path) -> None:
        """Go on from the checkpoint, if there is one and it belongs to this very training."""
        if not path.exists():
            return
        try:
            header, tensors = FORMAT.read(path)
        except HalfpintError as error:
            warn(f"{error}Starting again.")
            return
        stored = header["fingerprint"]
        if changed := [key for key, value in self.fingerprint.items() if stored.get(key) != value]:
            say(f"not resuming from {path}: {', '.join(changed)} changed. Starting again.")
            return

        self.update = header["update"]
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
        say(f"resumed from update {self.update}")


def _prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {
        name.removeprefix(start): tensor
        for name, tensor in tensors.items()
        if name.startswith(start)
    }
