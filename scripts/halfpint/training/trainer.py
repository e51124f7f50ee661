"""Run the training loop, which does not know which stage it serves."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import torch

from halfpint.config.defaults import Recipe
from halfpint.formats import layout
from halfpint.formats.tensor_file import Tensors
from halfpint.training.checkpoints import Checkpoints
from halfpint.training.lr_finder import find_learning_rate
from halfpint.training.monitor import Monitor, SilentMonitor
from halfpint.training.schedule import plateau_end, scheduled_learning_rate
from halfpint.training.state import BestModel, ValidationScore
from halfpint.training.step import NotFiniteError, TrainStep, require_finite
from halfpint.utils.errors import HalfpintError
from halfpint.utils.locks import exclusive_write_lock
from halfpint.utils.logging import info, warn
from halfpint.utils.preemption import Preemption, preempted_error, preemptible

MAX_ROLLBACKS = 3
EARLY_UPDATES = 10  # A far too high learning rate diverges within these, whatever the batch.


class Trainer:
    """Train with validation, early stopping, checkpoints, and a rollback whenever NaN appears."""

    def __init__(
        self,
        step: TrainStep,
        validator: Callable[[Tensors], ValidationScore],
        recipe: Recipe,
        checkpoint: Path,
    ) -> None:
        self.train_step, self.validator, self.recipe = step, validator, recipe
        self._state, self._ranks, self._checkpoint = step.state, step.ranks, checkpoint
        self._checkpoints = Checkpoints(checkpoint, self._state, recipe)
        self._monitor: Monitor | SilentMonitor = SilentMonitor()

    def run(self, *, validate_start: bool) -> BestModel:
        """Resume if possible, train, and return the best model, which may be a validated start."""
        state, ranks = self._state, self._ranks
        self._log_setup()
        initial_weights = state.model.export_tensors()
        with exclusive_write_lock(self._checkpoint) if ranks.is_main else nullcontext():
            ranks.run_on_main(lambda: None)  # A barrier: no rank reads before the lock is held.
            self._checkpoints.resume()
            if self.recipe.auto_learning_rate:
                if not state.range_test_learning_rate:
                    folder = layout.metrics(self._checkpoint)
                    state.range_test_learning_rate = find_learning_rate(self.train_step, folder)
                    state.reset(initial_weights)
                info(f"learning_rate: auto chose {state.range_test_learning_rate:g}")
            with preemptible() as preemption:
                while not_finite := self._train_until_divergence(preemption, validate_start):
                    self._roll_back(not_finite, initial_weights)
            ranks.run_on_main(self._checkpoints.delete_previous)
        assert state.best is not None, "the start or the last update was validated"
        return state.best

    @property
    def _peak_learning_rate(self) -> float:
        """Return the range test's or the recipe's learning rate, halved for each rollback."""
        peak = self._state.range_test_learning_rate or self.recipe.learning_rate
        return float(peak / 2 ** len(self._state.diverged_updates))

    @property
    def _is_finished(self) -> bool:
        patience = self.recipe.patience
        stops_early = patience is not None and self._stalled_validations >= patience
        return stops_early or self._state.update >= self.recipe.updates

    @property
    def _stalled_validations(self) -> int:
        """Return the number of validations since the best one."""
        best = self._state.best
        return (self._state.update - best.update) // self.recipe.validate_every if best else 0

    def _log_setup(self) -> None:
        step, recipe, world_size = self.train_step, self.recipe, self._ranks.world_size
        parameters = sum(p.numel() for p in self._state.model.parameters())
        processes = f"{world_size} processes of " if world_size > 1 else ""
        info(
            f"training {parameters:,} parameters on {step.backend.device.type}, in "
            f"{step.backend.description}, with {processes}{step.backend.threads} threads"
        )
        settings = recipe.fingerprint()
        settings |= {"checkpoint_every": recipe.checkpoint_every, "patience": recipe.patience}
        info(", ".join(f"{key} {value}" for key, value in settings.items() if value is not None))
        info(f"an epoch has {step.sampler.updates_per_epoch:,.0f} updates")
        if overlong := step.sampler.overlong_pairs:
            info(f"left out {overlong:,} pairs that are longer than max_sentence_tokens")
        if count := step.sampler.targets_longer_than_graph:
            warn(
                f"left out {count:,} of {step.sampler.total_pairs:,} pairs, whose target is longer "
                "than its graph. A higher model.upsample would keep them, and be slower."
            )

    def _train_until_divergence(self, preemption: Preemption, validate_start: bool) -> str | None:
        """Return None once training is finished, or else the name of what became non-finite."""
        state, recipe = self._state, self.recipe
        if self._ranks.is_main:  # A new monitor drops the curves' points that were rolled back.
            self._monitor = Monitor(self._checkpoint, state.update, recipe.updates)
            self._monitor.on_start(self.train_step.sampler)
        with closing(self._monitor):
            try:
                if validate_start and state.best is None:
                    self._validate()
                while not self._is_finished:
                    self._run_update(preemption)
            except NotFiniteError as error:
                return str(error)
        if state.update < recipe.updates:
            stalled = self._stalled_validations
            info(f"stopped at update {state.update}: no gain in {stalled} validations")
        return None

    def _run_update(self, preemption: Preemption) -> None:
        """Run the next update, then validate and save if due. Raise if any rank is preempted."""
        state, recipe, ranks = self._state, self.recipe, self._ranks
        state.update += 1
        schedule = replace(recipe, learning_rate=self._peak_learning_rate)
        learning_rate = scheduled_learning_rate(schedule, state.update)
        result = self.train_step.apply(state.update, learning_rate)
        self._monitor.on_update(state.update, result, learning_rate)
        if state.update == recipe.updates or state.update % recipe.validate_every == 0:
            self._validate()
        if state.update == plateau_end(recipe.updates):
            self._save_if_finite(self._checkpoints.save_plateau)
        preempted = ranks.any(preemption.should_stop, self.train_step.backend.device)
        if self._is_finished or preempted or state.update % recipe.checkpoint_every == 0:
            self._save_if_finite(self._checkpoints.save)
        if preempted and not self._is_finished:
            ranks.run_on_main(preemption.requeue)
            raise preempted_error(f"update {state.update}")

    def _validate(self) -> None:
        """Score the current weights on the main rank, and keep them if they are the best so far."""
        state = self._state
        self._require_finite_weights()
        tensors = state.model.export_tensors()
        score = self._ranks.run_on_main(lambda: self.validator(tensors))
        require_finite(score.loss, "the validation loss")
        if is_best := state.best is None or score.is_better_than(state.best.score):
            gap = state.update - 1 - state.best.update if state.best else 0
            state.longest_stall = max(state.longest_stall, gap // self.recipe.validate_every)
            state.best = BestModel(state.update, score, tensors)
        self._monitor.on_validation(state.update, score, is_best)

    def _save_if_finite(self, save: Callable[[], None]) -> None:
        self._require_finite_weights()
        self._ranks.run_on_main(save)

    def _require_finite_weights(self) -> None:
        if not torch.stack([p.isfinite().all() for p in self._state.model.parameters()]).all():
            raise NotFiniteError("a weight")

    def _roll_back(self, not_finite: str, initial_weights: Tensors) -> None:
        """Go back to a checkpoint or to the start, at half the learning rate, or else give up."""
        state = self._state
        problem = f"{not_finite} became NaN or infinite at update {state.update}"
        diverged_updates = [*state.diverged_updates, state.update]
        if len(diverged_updates) > MAX_ROLLBACKS or not state.update:
            raise HalfpintError(f"{problem}; those weights were not saved. {self._diagnose()}")
        if not self._checkpoints.roll_back():
            state.reset(initial_weights)
        state.diverged_updates = diverged_updates
        self._save_if_finite(lambda: self._checkpoints.save(rotate=False))
        warn(
            f"{problem}. Rolled back to update {state.update}, and halved learning_rate to "
            f"{self._peak_learning_rate:g} (try {len(diverged_updates)} of {MAX_ROLLBACKS})."
        )

    def _diagnose(self) -> str:
        """Return the likely cause of a divergence that rollbacks cannot fix, and the remedy."""
        state, warmup = self._state, self.recipe.warmup_updates
        if not state.update:
            return "Nothing has been trained yet, so the starting model is invalid. Use another."
        cause = "Most likely the learning rate is still too high."
        is_late = state.update > max(warmup, EARLY_UPDATES)
        if is_late and set(state.diverged_updates) == {state.update}:
            cause = "The same update diverged every time, so its batch is the likely cause."
            cause += " Try another `seed`."
        precision = ", or try precision: fp32" if self.train_step.backend.bf16 else ""
        return (
            f"It did at updates {', '.join(map(str, state.diverged_updates))} too, while the "
            f"learning rate was halved down to {self._peak_learning_rate:g}. {cause} Lower "
            f"learning_rate, or set it to auto; raise warmup_updates (now {warmup}){precision}."
        )
