"""The settings that follow the corpus's size, where the config leaves them out."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Literal

from halfpint.config.training import Model, Training, TrainSettings
from halfpint.formats.architecture import Architecture

EPOCHS = 14
TEACHER_EPOCHS = 25
PRETRAINED_EPOCHS = 2
UNTRAINED_FINETUNE = 300  # Its updates, for a model that came ready, through `init_from`.


@dataclass(frozen=True)
class Recipe:
    """`config.training.Training`, with every value decided."""

    updates: int
    batch_tokens: int
    micro_batch_tokens: int
    max_sentence_tokens: int
    optimizer: Literal["muon", "adamw"]
    learning_rate: float
    warmup_updates: int
    weight_decay: float
    dropout: float
    label_smoothing: float
    precision: Literal["auto", "fp32", "bf16"]
    validate_every: int
    checkpoint_every: int
    patience: int | None = None
    find_rate: bool = False  # A range test then overrules `learning_rate`.

    def fingerprint(self) -> dict[str, object]:
        """The values that the result depends on, up to wherever patience ends it."""
        values = asdict(self)
        del values["checkpoint_every"], values["patience"]
        if values.pop("find_rate"):
            values["learning_rate"] = "auto"
        return values


def vocab_size(pairs: int) -> int:
    steps = ((10_000, 2_000), (100_000, 4_000), (500_000, 8_000), (3_000_000, 16_000))
    return next((size for limit, size in steps if pairs < limit), 32_000)


def preset(pairs: int) -> str:
    return "micro" if pairs < 500_000 else "tiny"


def teacher_model(pairs: int) -> Model:
    """Deeper than the student, and no larger than the corpus can teach."""
    if pairs < 100_000:
        return Model(encoder_layers=4, decoder_layers=3, feed_forward=384, decoder="attention")
    if pairs < 500_000:
        return Model(preset="tiny", decoder_layers=3, decoder="attention")
    return Model(preset="base")


def copies(pairs: float) -> int:
    """Enough augmented copies that a small corpus is not seen with the same changes each epoch."""
    return _clamp(500_000 / pairs, 1, 8)


def training_recipe(
    given: Training, width: int, target_tokens: int, epochs: int = EPOCHS
) -> Recipe:
    batch_tokens = given.batch_tokens or _clamp(
        round(2 * math.sqrt(target_tokens), -2), 500, 32_000
    )
    updates = _given_updates(given, target_tokens, batch_tokens) or _clamp(
        round(epochs * target_tokens / batch_tokens, -2), 600, 300_000
    )
    optimizer = given.optimizer or "muon"
    # Muon's rate for `micro`; wider models, and AdamW, need lower ones.
    learning_rate = 0.004 * min(1, 128 / width) * (1 if optimizer == "muon" else 0.5)
    recipe = Recipe(
        updates=updates,
        batch_tokens=batch_tokens,
        micro_batch_tokens=8_192,
        max_sentence_tokens=256,
        optimizer=optimizer,
        learning_rate=learning_rate,
        warmup_updates=min(updates // 10, 4_000),
        weight_decay=0.05,
        dropout=0.1 if target_tokens < 100_000_000 else 0.0,
        label_smoothing=0.1,
        precision="auto",
        validate_every=_clamp(updates / 10, 50, 5_000),
        checkpoint_every=_clamp(updates / 50, 20, 1_000),
    )
    return _overruled(recipe, given)


def teacher_recipe(given: Training, width: int, target_tokens: int) -> Recipe:
    """A small corpus wants more passes and more regularization than a student gets."""
    if target_tokens >= 10_000_000:
        return training_recipe(given, width, target_tokens)
    recipe = training_recipe(given, width, target_tokens, TEACHER_EPOCHS)
    return _overruled(replace(recipe, dropout=0.2, weight_decay=0.1), given)


def adapting_recipe(given: Training, width: int, target_tokens: int) -> Recipe:
    recipe = training_recipe(given, width, target_tokens)
    return _overruled(replace(recipe, learning_rate=recipe.learning_rate / 4), given)


def pretrained_recipe(given: Training, target_tokens: int, positions: int) -> Recipe:
    """For a Hugging Face model. Its logits are large, so its passes are small."""
    recipe = training_recipe(given, 1, target_tokens, PRETRAINED_EPOCHS)
    gentle = replace(
        recipe,
        optimizer="adamw",
        learning_rate=1e-4,
        weight_decay=0.0,
        micro_batch_tokens=1_024,
        max_sentence_tokens=min(recipe.max_sentence_tokens, positions),
        checkpoint_every=recipe.validate_every,
    )
    return _overruled(gentle, given)


def finetuning_recipe(given: Training, training: Recipe, target_tokens: int) -> Recipe:
    """A short, gentle continuation of the student's own training."""
    usual = _clamp(training.updates / 15, 1, 10_000) if training.updates else UNTRAINED_FINETUNE
    asked = _given_updates(given, target_tokens, given.batch_tokens or training.batch_tokens)
    updates = usual if asked is None else asked
    recipe = replace(
        training,
        updates=updates,
        learning_rate=float(f"{training.learning_rate / 40:.3g}"),
        warmup_updates=updates // 10,
        validate_every=_clamp(updates / 4, 25, 1_000),
        checkpoint_every=_clamp(updates / 8, 20, 1_000),
        patience=None,
        find_rate=False,
    )
    return _overruled(recipe, given)


def recipe_for(settings: TrainSettings, width: int, target_tokens: int) -> Recipe:
    if settings.role == "teacher":
        return teacher_recipe(settings.train, width, target_tokens)
    if settings.adapting:
        return adapting_recipe(settings.train, width, target_tokens)
    recipe = training_recipe(settings.train, width, target_tokens)
    if settings.finetune:
        return finetuning_recipe(settings.finetune, recipe, target_tokens)
    return recipe


def architecture_for(settings: TrainSettings, vocab_size: int, pairs: int) -> Architecture:
    """Of a model that starts from random weights."""
    by_default = settings.role == "teacher" and settings.model == Model()
    shape = teacher_model(pairs) if by_default else settings.model
    return shape.architecture(vocab_size, preset(pairs))


def _given_updates(given: Training, target_tokens: int, batch_tokens: int) -> int | None:
    return math.ceil(given.epochs * target_tokens / batch_tokens) if given.epochs else given.updates


def _overruled(recipe: Recipe, given: Training) -> Recipe:
    values = given.model_dump(exclude_none=True, exclude={"epochs"})
    if given.learning_rate == "auto":
        values |= {"learning_rate": recipe.learning_rate, "find_rate": True}
    return replace(recipe, **values)


def _clamp(value: float, low: int, high: int) -> int:
    return max(low, min(round(value), high))
