"""The training loop. It does not know which stage it serves."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from halfpint.config.defaults import Recipe
from halfpint.messages import HalfpintError, say
from halfpint.tensorfile import Tensors
from halfpint.training.batches import Batches
from halfpint.training.objectives import Objective
from halfpint.training.optimizers import learning_rate
from halfpint.training.progress import Progress
from halfpint.training.state import Best, Score, TrainingState

MAX_GRADIENT_NORM = 1.0


@dataclass
class Trainer:
    state: TrainingState
    batches: Batches
    objective: Objective
    validator: Callable[[Tensors], Score]
    recipe: Recipe
    seed: int
    device: torch.device
    bf16: bool
    checkpoint: Path

    def run(self, *, validate_start: bool) -> Best:
        """Train to the last update, from the checkpoint if it fits. Return the best weights."""
        state, recipe = self.state, self.recipe
        self._announce()
        state.resume(self.checkpoint)
        if validate_start and state.best is None:
            self._validate()
        progress = Progress(state.update, recipe.updates)
        while state.update < recipe.updates:
            state.update += 1
            progress.record(state.update, *self._step())
            last = state.update == recipe.updates
            if last or state.update % recipe.validate_every == 0:
                self._validate()
            if last or state.update % recipe.checkpoint_every == 0:
                self._require_finite_weights()
                state.save(self.checkpoint)
        assert state.best is not None, "the start or the last update was validated"
        return state.best

    def _announce(self) -> None:
        parameters = sum(p.numel() for p in self.state.model.parameters())
        arithmetic = "bf16 autocast" if self.bf16 else "fp32"
        say(
            f"training {parameters:,} parameters on {self.device}, "
            f"in {arithmetic}, with {torch.get_num_threads()} threads"
        )
        say(", ".join(f"{key} {value}" for key, value in asdict(self.recipe).items()))
        say(f"an epoch has {self.batches.updates_per_epoch:,.0f} updates")
        if too_long := self.batches.too_long:
            say(f"left out {too_long:,} pairs that are longer than max_sentence_tokens")

    def _step(self) -> tuple[float, int]:
        model, update = self.state.model, self.state.update
        torch.manual_seed(int(np.random.SeedSequence([self.seed, update]).generate_state(1)[0]))
        tokens = self.batches.target_tokens(update)
        total = torch.zeros((), device=self.device)
        model.zero_grad()
        for batch in self.batches.micro_batches(update, self.device):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
                share = self.objective(batch) / tokens
            torch.autograd.backward(share)
            total += share.detach()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        loss = total.item()
        self._require(math.isfinite(loss), "the loss")
        self._require(math.isfinite(norm.item()), "the gradient")
        for optimizer in self.state.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self.recipe, update)
            optimizer.step()
        return loss, tokens

    def _validate(self) -> None:
        state = self.state
        self._require_finite_weights()
        tensors = state.model.export_tensors()
        score = self.validator(tensors)
        self._require(math.isfinite(score.loss), "the validation loss")
        if improved := state.best is None or score.beats(state.best.score):
            state.best = Best(state.update, score, tensors)
        say(
            f"validation at update {state.update}: BLEU {score.bleu:.2f}  loss {score.loss:.4f}"
            f"{'  (best so far)' if improved else ''}"
        )

    def _require_finite_weights(self) -> None:
        self._require(all(p.isfinite().all() for p in self.state.model.parameters()), "a weight")

    def _require(self, finite: bool, what: str) -> None:
        if not finite:
            raise HalfpintError(
                f"{what} became NaN or infinite at update {self.state.update}; those weights were "
                f"not saved. Lower learning_rate (now {self.recipe.learning_rate:g}), or raise "
                f"warmup_updates (now {self.recipe.warmup_updates})."
            )
