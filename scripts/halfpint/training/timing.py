"""Time a few updates of a training, and extrapolate to all of it, for `halfpint estimate`."""

import math
from collections.abc import Callable
from dataclasses import asdict
from itertools import count
from pathlib import Path
from statistics import fmean

import torch

from halfpint.config.defaults import Recipe
from halfpint.config.training import Training
from halfpint.training import lr_finder
from halfpint.training.state import BestModel, ValidationScore
from halfpint.training.trainer import Trainer
from halfpint.utils.files import partial_path
from halfpint.utils.timing import seconds_of

# On a CPU, a large model is timed on small batches: at most this many parameters times tokens.
MAX_WORK_PER_THREAD = 2e10
KEPT_CHECKPOINTS = 3


def trial_training(recipe: Recipe, parameters: int, device: torch.device, threads: int) -> Training:
    """Return a config that pins the real recipe, which a small sample would otherwise change."""
    batch_tokens = recipe.batch_tokens
    if device.type == "cpu":
        affordable = round(MAX_WORK_PER_THREAD * threads / parameters)
        batch_tokens = min(batch_tokens, max(affordable, recipe.max_sentence_tokens))
    keys = {key: value for key, value in asdict(recipe).items() if key in Training.model_fields}
    return Training.model_validate(keys | {"batch_tokens": batch_tokens, "updates": 1})


def extrapolate_training(
    trainer: Trainer,
    recipe: Recipe,
    *,
    validation_seconds: float,
    validates_start: bool,
    gpus: int,
    budget_seconds: float,
) -> tuple[float, int]:
    """Return the seconds that `recipe` takes with no early stopping, and its checkpoints' bytes."""
    state, updates = trainer.train_step.state, count(1)

    def update() -> None:
        trainer.train_step.apply(next(updates), recipe.learning_rate / 100)

    def step_optimizers() -> None:
        trainer.train_step.backend.step(learning_rate=0, gradient_scale=1)

    _mean_seconds(update, budget_seconds / 5, max_calls=5)  # These allocate the memory.
    update_seconds = _mean_seconds(update, budget_seconds, max_calls=recipe.updates)
    optimizer_seconds = _mean_seconds(step_optimizers, 0, max_calls=1)
    batch_ratio = recipe.batch_tokens / trainer.recipe.batch_tokens
    gradient_seconds = max(0, update_seconds - optimizer_seconds) * batch_ratio / max(1, gpus)

    state.best = BestModel(0, ValidationScore(0, 0), state.model.export_tensors())
    checkpoint = partial_path(Path("checkpoint"))
    save_seconds = seconds_of(lambda: state.save(checkpoint))

    total_updates = recipe.updates + recipe.auto_learning_rate * len(lr_finder.LEARNING_RATES)
    validations = math.ceil(recipe.updates / recipe.validate_every) + validates_start
    seconds = (
        total_updates * (gradient_seconds + optimizer_seconds)
        + validations * validation_seconds
        + math.ceil(recipe.updates / recipe.checkpoint_every) * save_seconds
    )
    return seconds, KEPT_CHECKPOINTS * checkpoint.stat().st_size


def _mean_seconds(call: Callable[[], None], budget_seconds: float, max_calls: int) -> float:
    """Return the mean time of as many calls as fit the budget, waiting for the GPU after each."""

    def call_and_wait() -> None:
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    times = [seconds_of(call_and_wait)]
    while sum(times) < budget_seconds and len(times) < max_calls:
        times.append(seconds_of(call_and_wait))
    return fmean(times)
