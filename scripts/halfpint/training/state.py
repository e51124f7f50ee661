"""Hold everything that a training needs in order to resume, and write it as a checkpoint.

Batches, dropout and the learning rate depend only on the seed and the update, so none is stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch

from halfpint.formats.tensor_file import TensorFileFormat, Tensors
from halfpint.models.network import Network
from halfpint.training.optimizers import Optimizers

CHECKPOINT_FORMAT = TensorFileFormat(
    noun="checkpoint", key="halfpint-checkpoint", version=1, remedy=""
)


class ValidationScore(NamedTuple):
    """A `ValidationScore` is the BLEU and the per-token loss on the validation set."""

    bleu: float | None  # Pre-training has none.
    loss: float

    def __str__(self) -> str:
        return f"loss {self.loss:.4f}" if self.bleu is None else f"BLEU {self.bleu:.2f}"

    def is_better_than(self, other: "ValidationScore") -> bool:
        """Compare by BLEU, then by loss: BLEU ties at 0, at 100, and on very short references."""
        return (self.bleu or 0, -self.loss) > (other.bleu or 0, -other.loss)


class BestModel(NamedTuple):
    """A `BestModel` holds the weights that have validated best so far."""

    update: int
    score: ValidationScore
    tensors: Tensors


@dataclass
class TrainingState:
    """A `TrainingState` is the model, the optimizers and the counters that a checkpoint stores."""

    model: Network
    optimizers: Optimizers
    fingerprint: dict[str, object] = field(default_factory=dict)  # What the result depends on.
    update: int = 0
    best: BestModel | None = None
    longest_stall: int = 0  # The most validations in a row without a gain, before the best one.
    diverged_updates: list[int] = field(default_factory=list)  # Each caused a rollback.
    range_test_learning_rate: float | None = None

    def save(self, path: Path, backup: Path | None = None) -> None:
        """Write a checkpoint. The file that it replaces moves to `backup`, if that is given."""
        tensors = _add_prefix("model/", self.model.export_tensors())
        tensors |= {name: x.cpu().numpy() for name, x in self.optimizers.named_state().items()}
        header: dict[str, object] = {
            "fingerprint": self.fingerprint,
            "update": self.update,
            "best": None,
            "longest_wait": self.longest_stall,
            "failures": self.diverged_updates,
            "found_rate": self.range_test_learning_rate,
        }
        if self.best:
            tensors |= _add_prefix("best/", self.best.tensors)
            header["best"] = {"update": self.best.update, **self.best.score._asdict()}
        CHECKPOINT_FORMAT.write(path, header, tensors, backup)

    def restore(self, header: Mapping[str, Any], tensors: Tensors) -> None:
        """Load a checkpoint's header and tensors into this state."""
        self.update, self.best = header["update"], None
        self.longest_stall = header.get("longest_wait", 0)
        self.diverged_updates = header.get("failures", [])
        self.range_test_learning_rate = header.get("found_rate")
        self.model.import_tensors(_extract("model/", tensors))
        self._set_optimizer_state(tensors)
        if best := header["best"]:
            score = ValidationScore(best["bleu"], best["loss"])
            self.best = BestModel(best["update"], score, _extract("best/", tensors))

    def reset(self, weights: Tensors) -> None:
        """Go back to update 0 with these weights. The range test's result and divergences stay."""
        self.update, self.best, self.longest_stall = 0, None, 0
        self.model.import_tensors(weights)
        self._set_optimizer_state({})

    def _set_optimizer_state(self, tensors: Tensors) -> None:
        """Load the optimizers' state. What a checkpoint lacks was never stepped, so is zero."""
        for name, state in self.optimizers.named_state().items():
            state.copy_(torch.tensor(tensors.get(name, 0)))


def _add_prefix(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _extract(prefix: str, tensors: Tensors) -> Tensors:
    """Return the tensors whose names begin with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}
