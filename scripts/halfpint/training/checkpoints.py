"""Keep a training's three checkpoints, and choose which to resume from or roll back to.

latest     A restarted job resumes from it.
previous   A diverged training rolls back to it. It is deleted when the training ends.
plateau    It is saved just before the learning rate decays, so a longer training can resume it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from halfpint.config.defaults import Recipe
from halfpint.formats import layout
from halfpint.training.schedule import plateau_end
from halfpint.training.state import CHECKPOINT_FORMAT, TrainingState
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

DERIVED_FROM_UPDATES = {"warmup_updates", "validate_every"}  # Their defaults follow `updates`.


class Checkpoints:
    """Save a `TrainingState` to its checkpoint files, and restore it from them in place."""

    def __init__(self, latest: Path, state: TrainingState, recipe: Recipe) -> None:
        self._latest, self._state, self._recipe = latest, state, recipe
        self._previous, self._plateau = layout.earlier_checkpoints(latest)

    def save(self, *, rotate: bool = True) -> None:
        """Write the latest checkpoint. With `rotate`, the one that it replaces becomes previous."""
        self._state.save(self._latest, backup=self._previous if rotate else None)

    def save_plateau(self) -> None:
        self._state.save(self._plateau)

    def delete_previous(self) -> None:
        self._previous.unlink(missing_ok=True)

    def resume(self) -> None:
        """Restore the newest checkpoint, if any, that this training would itself have written."""
        rejection = hint = ""  # Only the first rejection is logged.
        for path in filter(Path.exists, (self._latest, self._previous, self._plateau)):
            try:
                header, tensors = CHECKPOINT_FORMAT.read(path)
            except HalfpintError as error:
                rejection = rejection or f"warning: {str(error).strip()}"
                continue
            if changed := self._changed_settings(header):
                rejection = rejection or f"not resuming from {path}: {', '.join(changed)} changed."
                hint = _resume_hint(header, changed) or hint
                continue
            if rejection:
                info(rejection)
            self._state.restore(header, tensors)
            info(f"resumed from update {self._state.update}")
            return
        if rejection:
            info(f"{rejection} Starting again.{hint}")

    def roll_back(self) -> bool:
        """Restore a checkpoint from before the update that diverged. Return whether there was one.

        The latest is tried last, and not at all if this update has diverged before: its weights
        may be finite and yet beyond recovery.
        """
        latest = [] if self._state.update in self._state.diverged_updates else [self._latest]
        for path in filter(Path.exists, (self._previous, self._plateau, *latest)):
            try:
                header, tensors = CHECKPOINT_FORMAT.read(path)
            except HalfpintError as error:
                warn(str(error))
                continue
            if header["update"] < self._state.update and not self._changed_settings(header):
                self._state.restore(header, tensors)
                return True
        return False

    def _changed_settings(self, header: Mapping[str, Any]) -> list[str]:
        """Return the names of the settings and inputs whose change rules this checkpoint out."""
        saved, patience = header["fingerprint"], self._recipe.patience
        changed = [key for key, value in self._state.fingerprint.items() if saved.get(key) != value]
        # It only divides an update's work, and is what one lowers after running out of memory.
        changed = [key for key in changed if key != "micro_batch_tokens"]
        if "updates" in changed and not header.get("failures"):
            shorter = min(saved["updates"], self._recipe.updates)
            if header["update"] <= plateau_end(shorter):  # Both schedules are the same so far.
                changed.remove("updates")
        if patience and header.get("longest_wait", 0) >= patience:  # It would have stopped sooner.
            changed.append("patience")
        return changed


def _resume_hint(header: Mapping[str, Any], changed: list[str]) -> str:
    """Return advice for a user who seems to have changed only `updates`, or an empty string."""
    if "updates" in changed and header.get("failures"):
        return " A training that was rolled back cannot change its length."
    if not set(changed) <= DERIVED_FROM_UPDATES:
        return ""
    settings = " and ".join(f"{key}: {header['fingerprint'][key]}" for key in changed)
    return f" With {settings}, it would resume from update {header['update']}."
