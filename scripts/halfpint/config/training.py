"""The `students` and `finetune` sections. A key that is left out follows `config.defaults`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator, model_validator

from halfpint.config.data import Languages
from halfpint.config.distillation import Augment
from halfpint.config.section import OneOrMore, Section, SwitchOr, refusal
from halfpint.formats.architecture import PRESETS, Architecture
from halfpint.formats.layout import ExportTarget, Role

MIN_BATCH_TOKENS = 65

Targets = Annotated[list[ExportTarget], OneOrMore]
Rate = Annotated[
    Annotated[float, Field(gt=0), Tag("<number>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(lambda given: "<auto>" if "auto" in str(given).lower() else "<number>"),
]


class Model(Section):
    """A Transformer's shape: a preset, and any changes to it."""

    example = "{preset: tiny}"

    preset: Literal["micro", "tiny", "base"] | None = None
    """By default it follows the corpus's size, or is micro if any other key here is given."""
    width: int | None = None
    """Of the embeddings and of every layer."""
    heads: int | None = None
    """Of attention. They must divide the width."""
    feed_forward: int | None = None
    """The width inside each feed-forward block."""
    encoder_layers: int | None = None
    """They cost little time."""
    decoder_layers: int | None = None
    """Each runs once for every piece of the output."""
    decoder: Literal["ssru", "attention"] | None = None
    """How it sees its own output so far. ssru is the faster."""

    @model_validator(mode="after")
    def _is_a_valid_shape(self) -> Self:
        self.architecture(vocab_size=8, default_preset="micro")
        return self

    def differences(self, other: Architecture) -> list[str]:
        """The keys that this sets, itself or through its preset, and `other` does not have so."""
        given = PRESETS.get(str(self.preset), {}) | self.model_dump(
            exclude={"preset"}, exclude_none=True
        )
        return [key for key, value in given.items() if getattr(other, key) != value]

    def architecture(self, vocab_size: int, default_preset: str) -> Architecture:
        changes = self.model_dump(exclude={"preset"}, exclude_none=True)
        # Changes never apply to a preset that the data picks: they are checked before it is read.
        preset = self.preset or ("micro" if changes else default_preset)
        return Architecture(vocab_size=vocab_size, **PRESETS[preset] | changes)


class Training(Section):
    """A key that is left out follows the corpus and the model: see training.md."""

    example = "{updates: 300}"
    habits = {
        "batch_size": "Use batch_tokens, which counts target tokens, not sentences.",
        "mini_batch": "Use batch_tokens, which counts target tokens, not sentences.",
        "lr": "Did you mean learning_rate?",
        "steps": "Did you mean updates?",
        "early_stopping": "Did you mean patience?",
        "fp16": "fp16's narrow range often causes NaN losses. Use precision: bf16 or fp32.",
    }

    updates: int | None = Field(default=None, ge=0)
    """The length of the training. `finetune` may have 0."""
    epochs: float | None = Field(default=None, gt=0, le=100_000)
    """The length in passes over the data, in place of updates."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many validations in a row without a gain."""
    batch_tokens: int | None = None
    """Target tokens in one update, not sentences: at least 65, and the longest sentence."""
    micro_batch_tokens: int | None = None
    """The most tokens a side, padding included, in one pass. Gradients accumulate over passes."""
    max_sentence_tokens: int | None = Field(default=None, ge=2, le=4096)
    """Pairs with a longer side are left out of training."""
    optimizer: Literal["muon", "adamw"] | None = None
    """Muon on the layers' matrices and AdamW on the rest, or AdamW alone."""
    learning_rate: Rate | None = None
    """The peak, between the warm-up and a decay over the last 60%. auto runs a range test."""
    warmup_updates: int | None = Field(default=None, ge=0)
    """The rate rises from zero over these."""
    weight_decay: float | None = Field(default=None, ge=0)
    """On matrices only."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of values that training drops."""
    label_smoothing: float | None = Field(default=None, ge=0, lt=1)
    """The share of each target's probability that is spread over all pieces."""
    precision: Literal["auto", "fp32", "bf16"] | None = None
    """auto is bf16 autocast on a GPU that has it or a CPU with AVX-512 BF16, and else fp32."""
    validate_every: int | None = Field(default=None, ge=1)
    """In updates. The last is always validated."""
    checkpoint_every: int | None = Field(default=None, ge=1)
    """In updates."""

    @field_validator("batch_tokens", "micro_batch_tokens")
    @classmethod
    def _counts_tokens(cls, tokens: int | None) -> int | None:
        if tokens is not None and tokens < MIN_BATCH_TOKENS:
            raise ValueError(
                f"this counts tokens, not sentences, and {tokens} may not hold the longest "
                f"sentence. For about {max(tokens, 4)} sentences, try {max(tokens, 4) * 25}"
            )
        return tokens

    @field_validator("precision", mode="before")
    @classmethod
    def _not_fp16(cls, given: Any) -> Any:
        if given in ("fp16", "float16", "half"):
            raise ValueError(cls.habits["fp16"])
        return given

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.epochs and self.updates is not None:
            raise refusal("epochs", "updates gives the length too. Remove one of them")
        return self


def _updates_at_least_once(train: Training) -> Training:
    if train.updates == 0:
        raise ValueError("updates is 0, so it would learn nothing. Give at least 1")
    return train


def _has_no_range_test(finetune: Training) -> Training:
    if finetune.learning_rate == "auto":
        raise refusal(
            "learning_rate",
            "a range test needs a model with much to learn. Give a number, or remove the key",
        )
    return finetune


UpdatesAtLeastOnce = AfterValidator(_updates_at_least_once)
Finetuning = Annotated[Training, AfterValidator(_has_no_range_test)]


class Student(Section):
    """One model to train, round and score."""

    example = "{model: {preset: micro}}"
    switches = ("baseline", "augment")

    model: Model = Model()
    """Its shape."""
    train: Training = Training()
    """Its fp32 training."""
    augment: SwitchOr[Augment] = False
    """Also train on changed copies of the pairs. It needs no teacher."""
    init_from: Path | None = None
    """A model file to go on from, with its shape and vocabulary."""
    baseline: SwitchOr[Training] = False
    """Also train it with no teacher: as `train` says, or with the `train` keys given here."""
    export: Targets | None = None
    """In place of the run's."""

    @model_validator(mode="after")
    def _is_not_left_random(self) -> Self:
        for key, train in (("train", self.train), ("baseline", self.baseline_training)):
            if train.updates == 0 and not self.init_from:
                raise refusal(
                    key,
                    "updates is 0, which would leave the student random. "
                    "Give at least 1, or a model as init_from",
                )
        return self

    @property
    def augmentation(self) -> Augment | None:
        return Augment() if self.augment is True else self.augment or None

    @property
    def baseline_training(self) -> Training:
        return self.baseline if isinstance(self.baseline, Training) else self.train


class TrainSettings(Section):
    revision: int = 0
    seed: int = 1
    role: Role | Literal["student"] = "student"
    """A teacher has defaults of its own. Back-translation swaps the sides of every pair."""
    languages: Languages
    """Those that this model translates from and to."""
    model: Model = Model()
    train: Training = Training()
    adapting: bool = False
    """The start is a trained model, which a lower rate keeps from forgetting."""
    word_level: float = 0
    finetune: Training | None = None
    scales: Literal["tensor"] | None = None
    """What the fine-tune has one scale for, if not each row."""
    bits: Literal[8, 4] = 8
