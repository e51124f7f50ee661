"""The training loop. It does not know which stage it serves."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import torch

from halfpint.config.defaults import Recipe
from halfpint.formats import layout
from halfpint.formats.tensor_file import Tensors
from halfpint.training.checkpoints import Checkpoints
from halfpint.training.lr_finder import find_rate
from halfpint.training.monitor import Monitor
from halfpint.training.optimizers import learning_rate, plateau_end
from halfpint.training.state import Best, Score
from halfpint.training.step import NotFiniteError, TrainStep, require_finite
from halfpint.utils.errors import HalfpintError
from halfpint.utils.locks import exclusive_write_lock
from halfpint.utils.logging import info, warn
from halfpint.utils.preemption import Preemption, preempted_error, preemptible

MAX_ROLLBACKS = 3
FIRST_UPDATES = 10  # Far too high a rate fails among these, whatever the pairs.


class Trainer:
    def __init__(
        self,
        updater: TrainStep,
        validator: Callable[[Tensors], Score],
        recipe: Recipe,
        checkpoint: Path,
    ) -> None:
        self.updater, self.validator, self.recipe = updater, validator, recipe
        self._state, self._ranks, self._checkpoint = updater.state, updater.ranks, checkpoint
        self._checkpoints = Checkpoints(checkpoint, self._state, recipe)

    def run(self, *, validate_start: bool) -> Best:
        """Train to the end, from a checkpoint if one fits. Return the best weights."""
        state, ranks = self._state, self._ranks
        self._announce()
        start = state.model.export_tensors()
        with exclusive_write_lock(self._checkpoint) if ranks.leads else nullcontext():
            ranks.by_leader(lambda: None)  # Nobody reads a checkpoint before the lock is held.
            self._checkpoints.resume()
            if self.recipe.find_rate:
                if not state.found_rate:
                    state.found_rate = find_rate(self.updater, layout.metrics(self._checkpoint))
                    state.start_again(start)
                info(f"learning_rate: auto chose {state.found_rate:g}")
            with preemptible() as pause:
                while fault := self._attempt(pause, validate_start):
                    self._roll_back(fault, start)
            ranks.by_leader(self._checkpoints.prune)
        assert state.best is not None, "the start or the last update was validated"
        return state.best

    @property
    def _peak_rate(self) -> float:
        chosen = self._state.found_rate or self.recipe.learning_rate
        return float(chosen / 2 ** len(self._state.failures))

    @property
    def _finished(self) -> bool:
        patience = self.recipe.patience
        return self._state.update >= self.recipe.updates or bool(
            patience and self._waited >= patience
        )

    @property
    def _waited(self) -> int:
        """Validations since the best one."""
        best = self._state.best
        return (self._state.update - best.update) // self.recipe.validate_every if best else 0

    def _announce(self) -> None:
        updater, count = self.updater, self._ranks.count
        parameters = sum(p.numel() for p in self._state.model.parameters())
        arithmetic = "bf16 autocast" if updater.bf16 else "fp32"
        info(
            f"training {parameters:,} parameters on {updater.device.type}, in {arithmetic}, with "
            f"{f'{count} processes of ' if count > 1 else ''}{torch.get_num_threads()} threads"
        )
        settings = self.recipe.fingerprint() | {
            key: asdict(self.recipe)[key] for key in ("checkpoint_every", "patience")
        }
        info(", ".join(f"{key} {value}" for key, value in settings.items() if value is not None))
        info(f"an epoch has {updater.batches.updates_per_epoch:,.0f} updates")
        if too_long := updater.batches.too_long:
            info(f"left out {too_long:,} pairs that are longer than max_sentence_tokens")

    def _attempt(self, pause: Preemption, validate_start: bool) -> str | None:
        """What became NaN, if that kept it from finishing."""
        state, recipe = self._state, self.recipe
        leads = self._ranks.leads
        watching = Monitor(self._checkpoint, state.update, recipe.updates) if leads else None
        with closing(watching) if watching else nullcontext() as monitor:
            try:
                if validate_start and state.best is None:
                    self._validate(monitor)
                while not self._finished:
                    self._advance(monitor, pause)
            except NotFiniteError as error:
                return str(error)
        if state.update < recipe.updates:
            info(f"stopped at update {state.update}: no gain in {self._waited} validations")
        return None

    def _advance(self, monitor: Monitor | None, pause: Preemption) -> None:
        state, recipe, ranks = self._state, self.recipe, self._ranks
        state.update += 1
        rate = learning_rate(replace(recipe, learning_rate=self._peak_rate), state.update)
        outcome = self.updater.apply(state.update, rate)
        if monitor:
            monitor.updated(state.update, outcome, rate)
        if state.update == recipe.updates or state.update % recipe.validate_every == 0:
            self._validate(monitor)
        if state.update == plateau_end(recipe.updates):
            self._save(self._checkpoints.save_plateau)
        due = ranks.sum(torch.tensor(float(pause.due), device=self.updater.device)).item()
        if self._finished or due or state.update % recipe.checkpoint_every == 0:
            self._save(self._checkpoints.save)
        if due and not self._finished:
            ranks.by_leader(pause.requeue)
            raise preempted_error(f"update {state.update}")

    def _validate(self, monitor: Monitor | None) -> None:
        state = self._state
        self._require_finite_weights()
        tensors = state.model.export_tensors()
        score = self._ranks.by_leader(lambda: self.validator(tensors))
        require_finite(score.loss, "the validation loss")
        if improved := state.best is None or score.beats(state.best.score):
            since = state.update - 1 - state.best.update if state.best else 0
            state.longest_wait = max(state.longest_wait, since // self.recipe.validate_every)
            state.best = Best(state.update, score, tensors)
        if monitor:
            monitor.validated(state.update, score, improved=improved)

    def _save(self, save: Callable[[], None]) -> None:
        self._require_finite_weights()
        self._ranks.by_leader(save)

    def _require_finite_weights(self) -> None:
        if not all(p.isfinite().all() for p in self._state.model.parameters()):
            raise NotFiniteError("a weight")

    def _roll_back(self, fault: str, start: Tensors) -> None:
        state = self._state
        problem = f"{fault} became NaN or infinite at update {state.update}"
        failures = [*state.failures, state.update]
        if len(failures) > MAX_ROLLBACKS or not state.update:
            raise HalfpintError(f"{problem}; those weights were not saved. {self._diagnosis()}")
        if not self._checkpoints.roll_back():
            state.start_again(start)
        state.failures = failures
        self._save(lambda: self._checkpoints.save(keep_previous=True))
        warn(
            f"{problem}. Rolled back to update {state.update}, and halved learning_rate to "
            f"{self._peak_rate:g} (try {len(failures)} of {MAX_ROLLBACKS})."
        )

    def _diagnosis(self) -> str:
        state = self._state
        if not state.update:
            return "Nothing has been trained yet, so the starting model is at fault. Use another."
        tried = (
            f"It did at updates {', '.join(map(str, state.failures))} too, while the rate was "
            f"halved down to {self._peak_rate:g}."
        )
        settled = state.update > max(self.recipe.warmup_updates, FIRST_UPDATES)
        if settled and set(state.failures) == {state.update}:
            suspect = (
                "One update each time points at its pairs, which another seed deals otherwise."
            )
        else:
            suspect = "Most likely the rate is still too high."
        precision = ", or try precision: fp32" if self.updater.bf16 else ""
        return (
            f"{tried} {suspect} Lower learning_rate, or set it to auto; raise warmup_updates "
            f"(now {self.recipe.warmup_updates}){precision}."
        )
