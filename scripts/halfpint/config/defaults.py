"""Derive defaults from the corpus's size, for the settings that the config leaves out."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Literal

from halfpint.config.training import Model, Training, TrainSettings
from halfpint.formats.architecture import Architecture

EPOCHS = 14
TEACHER_EPOCHS = 25
PRETRAINED_EPOCHS = 2
DENOISING_EPOCHS = 2
MASK_RATIO, SPAN_LENGTH, SHUFFLE_DISTANCE = 0.35, 2.0, 2
FINAL_GLANCING = 0.1
DROPOUT = 0.1
GUIDED_ALIGNMENT = 0.1  # Marian's weight.
INLINE_TERMS = 0.3
SMALL_CORPUS_TOKENS = 1_000_000
ADAPTATION_EPOCHS = 3
HEALING_EPOCHS = 3
DEFAULT_FINETUNE_UPDATES = 300  # For a model from `init_from` that gets no other training.


@dataclass(frozen=True)
class Recipe:
    """A `Recipe` is a `config.training.Training` section with every default filled in."""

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
    r_drop: float | None = None
    glancing: float | None = None
    guided_alignment: float | None = None
    auto_learning_rate: bool = False  # If set, a range test overrides `learning_rate`.

    def fingerprint(self) -> dict[str, object]:
        """Return the settings that determine the weights. `patience` only ends the training."""
        values = asdict(self)
        del values["checkpoint_every"], values["patience"]
        if values.pop("auto_learning_rate"):
            values["learning_rate"] = "auto"
        return values


def vocab_size(pair_count: int) -> int:
    sizes = {10_000: 2_000, 100_000: 4_000, 500_000: 8_000, 3_000_000: 16_000}
    return next((size for limit, size in sizes.items() if pair_count < limit), 32_000)


def preset(pair_count: int) -> str:
    return "micro" if pair_count < 500_000 else "tiny"


def teacher_model(pair_count: int) -> Model:
    """Return a teacher's architecture: deeper than the student's, as far as the corpus allows."""
    if pair_count < 100_000:
        return Model(encoder_layers=4, decoder_layers=3, feed_forward=384, decoder="attention")
    if pair_count < 500_000:
        return Model(preset="tiny", decoder_layers=3, decoder="attention")
    return Model(preset="base")


def augmentation_copies(pair_count: float) -> int:
    """Return how many augmented copies to make, so that a small corpus varies between epochs."""
    return _clamp(500_000 / pair_count, 1, 8)


def training_recipe(
    config: Training, width: int, target_tokens: int, epochs: int = EPOCHS
) -> Recipe:
    """Return the recipe for a student of this width, on a corpus of `target_tokens`."""
    batch_tokens = config.batch_tokens or _batch_tokens(target_tokens)
    default_updates = _clamp(round(epochs * target_tokens / batch_tokens, -2), 600, 300_000)
    updates = _configured_updates(config, target_tokens, batch_tokens) or default_updates
    optimizer = config.optimizer or "muon"
    # 0.004 suits Muon on the `micro` preset. Wider models and AdamW need less.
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
        dropout=DROPOUT if target_tokens < 100_000_000 else 0.0,
        label_smoothing=0.1,
        precision="auto",
        validate_every=_clamp(updates / 10, 50, 5_000),
        checkpoint_every=_clamp(updates / 50, 20, 1_000),
    )
    return _override(recipe, config)


def teacher_recipe(config: Training, width: int, target_tokens: int) -> Recipe:
    """Return a teacher's recipe: on a small corpus, more epochs and more regularization."""
    if target_tokens >= 10_000_000:
        return training_recipe(config, width, target_tokens)
    recipe = training_recipe(config, width, target_tokens, TEACHER_EPOCHS)
    return _override(replace(recipe, dropout=0.2, weight_decay=0.1), config)


def adaptation_recipe(config: Training, width: int, target_tokens: int) -> Recipe:
    """Return the recipe that adapts a parent: short and gentle, so that it forgets little."""
    gentle: dict[str, object] = {"optimizer": config.optimizer or "adamw"}
    if config.updates is None:
        gentle["epochs"] = config.epochs or ADAPTATION_EPOCHS
    recipe = training_recipe(config.model_copy(update=gentle), width, target_tokens)
    recipe = replace(recipe, learning_rate=recipe.learning_rate / 4, weight_decay=0.0)
    return _override(recipe, config)


def healing_recipe(config: Training, width: int, target_tokens: int) -> Recipe:
    """Return a pruned student's recipe. It is short, so it has small batches and no dropout."""
    batch_tokens = config.batch_tokens or _batch_tokens(target_tokens / 4)
    config = config.model_copy(update={"batch_tokens": batch_tokens})
    recipe = training_recipe(config, width, target_tokens, HEALING_EPOCHS)
    return _override(replace(recipe, dropout=0.0), config)


def denoising_recipe(config: Training, width: int, target_tokens: int) -> Recipe:
    """Return the recipe of pre-training. It has few epochs, so its batches are small."""
    batch_tokens = config.batch_tokens or _batch_tokens(target_tokens / 8)
    config = config.model_copy(update={"batch_tokens": batch_tokens})
    recipe = training_recipe(config, width, target_tokens, DENOISING_EPOCHS)
    return _override(replace(recipe, weight_decay=0.1), config)


def after_denoising_recipe(config: Training, width: int, target_tokens: int) -> Recipe:
    """Return a pre-trained model's recipe on a small corpus. A high rate would make it forget."""
    recipe = teacher_recipe(config, width, target_tokens)
    return _override(replace(recipe, learning_rate=recipe.learning_rate / 2), config)


def pretrained_recipe(config: Training, target_tokens: int, positions: int) -> Recipe:
    """Return the recipe for fine-tuning a Hugging Face model of at most `positions` tokens."""
    recipe = training_recipe(config, 1, target_tokens, PRETRAINED_EPOCHS)
    recipe = replace(
        recipe,
        optimizer="adamw",
        learning_rate=1e-4,
        weight_decay=0.0,
        micro_batch_tokens=1_024,  # Its logits are large.
        max_sentence_tokens=min(recipe.max_sentence_tokens, positions),
        checkpoint_every=recipe.validate_every,
    )
    return _override(recipe, config)


def continued_denoising_recipe(config: Training, target_tokens: int, positions: int) -> Recipe:
    """Return the recipe that continues a published model's pre-training, for one epoch."""
    if config.updates is None:
        config = config.model_copy(update={"epochs": config.epochs or 1})
    recipe = _override(
        replace(pretrained_recipe(config, target_tokens, positions), label_smoothing=0.0), config
    )
    return replace(recipe, max_sentence_tokens=min(recipe.max_sentence_tokens, positions))


def finetuning_recipe(config: Training, base: Recipe, target_tokens: int) -> Recipe:
    """Return a quantization-aware fine-tune's recipe: a short, gentle sequel to `base`."""
    updates = _configured_updates(config, target_tokens, config.batch_tokens or base.batch_tokens)
    if updates is None:
        updates = _clamp(base.updates / 15, 1, 10_000) if base.updates else DEFAULT_FINETUNE_UPDATES
    recipe = replace(
        base,
        updates=updates,
        learning_rate=float(f"{base.learning_rate / 40:.3g}"),
        warmup_updates=updates // 10,
        validate_every=_clamp(updates / 4, 25, 1_000),
        checkpoint_every=_clamp(updates / 8, 20, 1_000),
        patience=None,
        glancing=base.glancing and min(base.glancing, FINAL_GLANCING),
        auto_learning_rate=False,
    )
    return _override(recipe, config)


def recipe_for(settings: TrainSettings, architecture: Architecture, target_tokens: int) -> Recipe:
    """Return the recipe for the kind of training that `settings` describes.

    All students share `finetune`, so each takes only those of its keys that suit its family.
    """
    family, sections = architecture.family, {}
    for name in ("train", "pretrain", "finetune"):
        if section := getattr(settings, name):
            keys = section.model_dump(exclude_none=True, exclude=set(family.unsupported))
            defaults = {} if name == "finetune" else family.recipe_keys
            sections[name] = type(section)(**{**defaults, **keys})
    recipe = _recipe_for(settings.model_copy(update=sections), architecture.width, target_tokens)
    recipe = replace(recipe, guided_alignment=settings.guided_alignment or None)
    return recipe if recipe.dropout else replace(recipe, r_drop=None)


def _recipe_for(settings: TrainSettings, width: int, target_tokens: int) -> Recipe:
    if settings.pretrain:
        return denoising_recipe(settings.pretrain, width, target_tokens)
    if settings.adapting and settings.role == "teacher":
        return adaptation_recipe(settings.train, width, target_tokens)
    make_recipe: Callable[[Training, int, int], Recipe] = training_recipe
    if settings.pretrained and target_tokens < SMALL_CORPUS_TOKENS:
        make_recipe = after_denoising_recipe
    elif settings.role == "teacher":
        make_recipe = teacher_recipe
    elif settings.healing:
        make_recipe = healing_recipe
    recipe = make_recipe(settings.train, width, target_tokens)
    if settings.adapting:  # A lower learning rate keeps a trained model from forgetting.
        return _override(replace(recipe, learning_rate=recipe.learning_rate / 4), settings.train)
    if settings.finetune:
        return finetuning_recipe(settings.finetune, recipe, target_tokens)
    return recipe


def architecture_for(settings: TrainSettings, vocab_size: int, pair_count: int) -> Architecture:
    """Return the architecture of a model that starts from random weights."""
    is_default_teacher = settings.role == "teacher" and settings.model == Model()
    model = teacher_model(pair_count) if is_default_teacher else settings.model
    return model.architecture(vocab_size, preset(pair_count))


def _batch_tokens(target_tokens: float) -> int:
    return _clamp(round(2 * math.sqrt(target_tokens), -2), 500, 32_000)


def _configured_updates(config: Training, target_tokens: int, batch_tokens: int) -> int | None:
    """Return the number of updates that the config sets, directly or in epochs, if it does."""
    if config.epochs:
        return math.ceil(config.epochs * target_tokens / batch_tokens)
    return config.updates


def _override(recipe: Recipe, config: Training) -> Recipe:
    """Return `recipe` with the values that the config sets."""
    values = config.model_dump(exclude_none=True, include=Training.model_fields.keys() - {"epochs"})
    if config.r_drop and not recipe.dropout:  # Its two passes would be equal.
        values.setdefault("dropout", DROPOUT)
    if config.learning_rate == "auto":
        values |= {"learning_rate": recipe.learning_rate, "auto_learning_rate": True}
    return replace(recipe, **values)


def _clamp(value: float, low: int, high: int) -> int:
    return max(low, min(round(value), high))
