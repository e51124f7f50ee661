"""Schedule the learning rate and a DAG's glancing. Both hold still, and then decay together."""

import math

from halfpint.config.defaults import FINAL_GLANCING, Recipe

DECAY_FRACTION = 0.6  # The decay takes this last part of the updates.


def scheduled_learning_rate(recipe: Recipe, update: int) -> float:
    """Return the learning rate of an update, counted from 1: linear warm-up, plateau, decay."""
    warmup = update / max(1, recipe.warmup_updates)
    return recipe.learning_rate * min(warmup, _decay(recipe, update))


def scheduled_glancing(recipe: Recipe, update: int) -> float:
    """Return an update's glancing ratio, which ends low, as translating has no glancing at all."""
    if not recipe.glancing:
        return 0
    final = min(recipe.glancing, FINAL_GLANCING)
    return final + (recipe.glancing - final) * _decay(recipe, update)


def plateau_end(updates: int) -> int:
    """Return the last update before the decay. Up to it, a longer training has this schedule."""
    return math.floor((1 - DECAY_FRACTION) * updates)


def _decay(recipe: Recipe, update: int) -> float:
    return min(1.0, (recipe.updates - update + 1) / (DECAY_FRACTION * recipe.updates))
