"""The few checkpoints that a training keeps, and which of them it may go on from.

latest     where it resumes
previous   the one before: where it rolls back to. It is deleted when the training ends.
plateau    the last before the rate decays, from which a longer training can go on
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from halfpint.config.defaults import Recipe
from halfpint.formats import layout
from halfpint.training.optimizers import plateau_end
from halfpint.training.state import FORMAT, TrainingState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

FOLLOW_UPDATES = ("warmup_updates", "validate_every")  # By default, they change along with it.


class Checkpoints:
    def __init__(self, latest: Path, state: TrainingState, recipe: Recipe) -> None:
        self._latest = latest
        self._previous, self._plateau = layout.earlier_checkpoints(latest)
        self._state, self._recipe = state, recipe

    def save(self, *, keep_previous: bool = False) -> None:
        self._state.save(self._latest, old=None if keep_previous else self._previous)

    def save_plateau(self) -> None:
        self._state.save(self._plateau)

    def prune(self) -> None:
        self._previous.unlink(missing_ok=True)

    def resume(self) -> None:
        """Go on from the newest one that an unbroken run of this training would have written."""
        refusals, advice = [], ""
        for path in filter(Path.exists, (self._latest, self._previous, self._plateau)):
            try:
                header, tensors = FORMAT.read(path)
            except HalfpintError as error:
                refusals.append(f"warning: {str(error).strip()}")
                continue
            if changed := self._changes(header):
                refusals.append(f"not resuming from {path}: {', '.join(changed)} changed.")
                advice = self._advice(header, changed) or advice
                continue
            for refusal in refusals[:1]:
                info(refusal)
            self._state.restore(header, tensors)
            info(f"resumed from update {self._state.update}")
            return
        if refusals:
            info(f"{refusals[0]} Starting again.{advice}")

    def roll_back(self) -> bool:
        """The latest comes last: its weights may be finite, and yet past saving."""
        again = self._state.update in self._state.failures
        latest = [] if again else [self._latest]
        for path in filter(Path.exists, (self._previous, self._plateau, *latest)):
            try:
                header, tensors = FORMAT.read(path)
            except HalfpintError as error:
                warn(str(error))
                continue
            if header["update"] < self._state.update and not self._changes(header):
                self._state.restore(header, tensors)
                return True
        return False

    def _changes(self, header: Mapping[str, Any]) -> list[str]:
        stored, patience = header["fingerprint"], self._recipe.patience
        changed = [key for key, own in self._state.fingerprint.items() if stored.get(key) != own]
        if "updates" in changed and not header.get("failures"):
            shorter = min(stored["updates"], self._recipe.updates)
            if header["update"] <= plateau_end(shorter):  # Both have had the same rates so far.
                changed.remove("updates")
        if patience and header.get("longest_wait", 0) >= patience:
            changed.append("patience")
        return changed

    def _advice(self, header: Mapping[str, Any], changed: list[str]) -> str:
        if "updates" in changed and header.get("failures"):
            return " A training that was rolled back cannot change its length."
        if not set(changed) <= set(FOLLOW_UPDATES):
            return ""
        keys = " and ".join(f"{key}: {header['fingerprint'][key]}" for key in changed)
        return f" With {keys}, it would go on from update {header['update']}."
