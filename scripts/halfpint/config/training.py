"""Define the `students` and `finetune` sections. `config.defaults` fills in missing keys."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator, model_validator

from halfpint.config.data import Languages
from halfpint.config.distillation import Augment
from halfpint.config.pruning import Prune
from halfpint.config.section import OneOrMore, Section, SwitchOr, key_error
from halfpint.formats.architecture import PRESETS, Architecture
from halfpint.formats.families import FAMILIES, FamilyName
from halfpint.formats.layout import ExportTarget, Role

MIN_BATCH_TOKENS = 65  # A smaller batch size was probably meant in sentences.

ExportTargets = Annotated[list[ExportTarget], OneOrMore]
LearningRate = Annotated[
    Annotated[float, Field(gt=0), Tag("<number>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(lambda value: "<auto>" if "auto" in str(value).lower() else "<number>"),
]


class Model(Section):
    """This is the model's architecture: a preset, and any keys that override it."""

    example = "{preset: tiny}"

    type: FamilyName = "transformer"
    """The model family: autoregressive, or a Directed Acyclic Transformer, which is not."""
    preset: Literal["micro", "tiny", "base"] | None = None
    """The model size. By default it follows the corpus size, or is micro if any key is set."""
    width: int | None = None
    """The model dimension (hidden size) of the embeddings and of every layer."""
    heads: int | None = None
    """The number of attention heads. It must divide the width."""
    feed_forward: int | None = None
    """The inner dimension of each feed-forward (FFN) block."""
    encoder_layers: int | None = None
    """The number of encoder layers. They add little latency."""
    decoder_layers: int | None = None
    """The number of decoder layers. Each runs once per output token, so they set the latency."""
    decoder: Literal["ssru", "attention"] | None = None
    """The decoder type: self-attention, or the faster SSRU, a simple recurrent unit."""
    activation: Literal["relu", "swish"] | None = None
    """The feed-forward blocks' activation. By default relu; OPUS-MT's models have swish."""
    upsample: int | None = None
    """For type dag, the graph's vertices per source token: from 1 to 8, and by default 3."""

    @model_validator(mode="after")
    def _check_architecture(self) -> Self:
        self.architecture(vocab_size=8, default_preset="micro")
        return self

    def conflicting_keys(self, architecture: Architecture) -> list[str]:
        """Return the keys, set here or by the preset, on which `architecture` disagrees."""
        values = PRESETS.get(str(self.preset), {}) | self._overrides()
        if self.upsample is None:
            values.pop("upsample", None)
        return [key for key, value in values.items() if getattr(architecture, key) != value]

    def architecture(self, vocab_size: int, default_preset: str) -> Architecture:
        # Overrides are validated before the data is read, so they cannot apply to its preset.
        preset = self.preset or ("micro" if self._overrides() else default_preset)
        return Architecture(vocab_size=vocab_size, **PRESETS[preset] | self._overrides())

    def _overrides(self) -> dict[str, Any]:
        keys = self.model_dump(exclude={"preset"}, exclude_defaults=True)
        return {**FAMILIES[self.type].model_keys, **keys}


class Training(Section):
    """These are the training hyperparameters. Their defaults suit the corpus and the model."""

    example = "{updates: 300}"
    key_hints = {
        "batch_size": "Use batch_tokens, which counts target tokens, not sentences.",
        "mini_batch": "Use batch_tokens, which counts target tokens, not sentences.",
        "lr": "Did you mean learning_rate?",
        "steps": "Did you mean updates?",
        "early_stopping": "Did you mean patience?",
        "guided_alignment": "It belongs to a student: students.NAME.train.guided_alignment.",
        "fp16": "fp16's narrow range often causes NaN losses. Use precision: bf16 or fp32.",
    }

    updates: int | None = Field(default=None, ge=0)
    """The number of training updates (optimizer steps). `finetune` may have 0."""
    epochs: float | None = Field(default=None, gt=0, le=100_000)
    """The length of training in epochs, instead of `updates`."""
    patience: int | None = Field(default=None, ge=1)
    """The number of validations in a row without improvement before early stopping."""
    batch_tokens: int | None = None
    """The batch size in target tokens, not sentences: at least 65, and the longest sentence."""
    micro_batch_tokens: int | None = None
    """The most tokens per side, with padding, in a micro-batch of gradient accumulation."""
    max_sentence_tokens: int | None = Field(default=None, ge=2, le=4096)
    """The maximum sequence length in tokens. Pairs with a longer side are not trained on."""
    optimizer: Literal["muon", "adamw"] | None = None
    """The optimizer: Muon for the layers' matrices and AdamW for the rest, or AdamW alone."""
    learning_rate: LearningRate | None = None
    """The peak learning rate, which decays over the last 60%. auto runs a range test for it."""
    warmup_updates: int | None = Field(default=None, ge=0)
    """The number of warm-up updates, over which the learning rate rises from zero."""
    weight_decay: float | None = Field(default=None, ge=0)
    """The weight decay, which applies to matrices only."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The dropout probability."""
    label_smoothing: float | None = Field(default=None, ge=0, lt=1)
    """The label smoothing: the probability mass that is spread over the whole vocabulary."""
    r_drop: float | None = Field(default=None, ge=0)
    """R-Drop's weight, which makes two passes with different dropout agree. It doubles the time."""
    glancing: float | None = Field(default=None, ge=0, le=1)
    """For a DAG, the target pieces that are revealed per mistake. It decays from this to 0.1."""
    precision: Literal["auto", "fp32", "bf16"] | None = None
    """The precision of GEMMs. auto is bf16 where the hardware makes that faster, else fp32."""
    validate_every: int | None = Field(default=None, ge=1)
    """The validation interval, in updates. The last update is always validated."""
    checkpoint_every: int | None = Field(default=None, ge=1)
    """The checkpoint interval, in updates."""

    @field_validator("batch_tokens", "micro_batch_tokens")
    @classmethod
    def _reject_sentence_counts(cls, tokens: int | None) -> int | None:
        if tokens is not None and tokens < MIN_BATCH_TOKENS:
            raise ValueError(
                f"this counts tokens, not sentences, and {tokens} may not hold the longest "
                f"sentence. For about {max(tokens, 4)} sentences, try {max(tokens, 4) * 25}"
            )
        return tokens

    @field_validator("precision", mode="before")
    @classmethod
    def _reject_fp16(cls, value: Any) -> Any:
        if value in ("fp16", "float16", "half"):
            raise ValueError(cls.key_hints["fp16"])
        return value

    @model_validator(mode="after")
    def _check_r_drop_has_dropout(self) -> Self:
        if self.r_drop and self.dropout == 0:
            raise key_error("r_drop", "with no dropout its two passes are equal. Raise dropout")
        return self

    @model_validator(mode="after")
    def _check_epochs_or_updates(self) -> Self:
        if self.epochs and self.updates is not None:
            raise key_error("epochs", "updates gives the length too. Remove one of them")
        return self


class StudentTraining(Training):
    """This is a student's fp32 training, or its baseline's."""

    guided_alignment: float | None = Field(default=None, ge=0, le=10)
    """The loss weight that teaches one attention head to align words. By default 0.1; 0 is off."""


class Pretraining(Training):
    """These keys set denoising pre-training, beside those that `train` has too."""

    example = "{updates: 2000}"

    mask_ratio: float | None = Field(default=None, gt=0, lt=1)
    """The fraction of each line that is masked. By default 0.35, or a published model's own."""
    span_length: float | None = Field(default=None, ge=1, le=100)
    """The mean length of a masked span, in words (for T5, tokens). By default 2, or its own."""
    shuffle_distance: int | None = Field(default=None, ge=0)
    """The most places that a word is moved. By default 2, and 0 for a published model."""
    temperature: float = Field(default=5, ge=1)
    """The sampling temperature. At 1 a language's share follows its size; more evens them out."""

    @model_validator(mode="after")
    def _reject_untrained(self) -> Self:
        return _reject_zero_updates(self)


AnyTraining = TypeVar("AnyTraining", bound=Training)


def _reject_zero_updates(train: AnyTraining) -> AnyTraining:
    if train.updates == 0:
        raise ValueError("updates is 0, so it would learn nothing. Give at least 1")
    return train


def _reject_range_test(finetune: Training) -> Training:
    if finetune.learning_rate == "auto":
        reason = "a range test needs a model with much to learn. Give a number, or remove the key"
        raise key_error("learning_rate", reason)
    return finetune


TeacherTraining = Annotated[Training, AfterValidator(_reject_zero_updates)]
Finetuning = Annotated[Training, AfterValidator(_reject_range_test)]


class Student(Section):
    """A student is one model to train, quantize and evaluate."""

    example = "{model: {preset: micro}}"
    switch_keys = ("baseline", "augment", "prune", "pretrain")

    model: Model = Model()
    """The student's architecture."""
    pretrain: SwitchOr[Pretraining] = False
    """Whether to pre-train it first, by denoising all the run's text, or with which settings."""
    train: StudentTraining = StudentTraining()
    """The hyperparameters of the student's fp32 training."""
    augment: SwitchOr[Augment] = False
    """Whether to train on augmented copies of the pairs too. It needs no teacher."""
    init_from: Path | None = None
    """The parent to start from: a model file, a Marian or transformers folder, or a hub name."""
    prune: SwitchOr[Prune] = False
    """The shape to cut the parent down to. `true` trims only its vocabulary."""
    baseline: SwitchOr[StudentTraining] = False
    """Whether to also train a baseline without distillation, as in `train` or as set here."""
    export: ExportTargets | None = None
    """The engines that this student is exported to, instead of the run's `export`."""

    @model_validator(mode="after")
    def _reject_untrained(self) -> Self:
        for key, train in (("train", self.train), ("baseline", self.baseline_training)):
            if train.updates == 0 and not self.init_from:
                problem = "updates is 0, which would leave the student random"
                raise key_error(key, f"{problem}. Give at least 1, or a model as init_from")
        return self

    @model_validator(mode="after")
    def _check_prune(self) -> Self:
        if self.prune and not self.init_from:
            raise key_error("prune", "it cuts down a trained model. Name that as init_from")
        if self.prune and self.model != Model():
            raise key_error("model", "prune gives this student's shape. Move its keys there")
        return self

    @model_validator(mode="after")
    def _check_one_start(self) -> Self:
        if self.pretrain and self.init_from:
            reason = "denoising would undo what init_from has learned. Remove one of the two"
            raise key_error("pretrain", reason)
        return self

    @property
    def pretraining(self) -> Pretraining | None:
        return Pretraining() if self.pretrain is True else self.pretrain or None

    @property
    def parent_name(self) -> str:
        """Return what the report calls `init_from`: its name on the hub, or its file's name."""
        path = self.init_from or Path()
        return path.name if path.is_absolute() else path.as_posix()

    @property
    def pruning(self) -> Prune | None:
        return Prune() if self.prune is True else self.prune or None

    def architecture_from(self, parent: Architecture) -> Architecture:
        return self.pruning.architecture(parent) if self.pruning else parent

    @property
    def augmentation(self) -> Augment | None:
        return Augment() if self.augment is True else self.augment or None

    @property
    def baseline_training(self) -> StudentTraining:
        return self.baseline if isinstance(self.baseline, Training) else self.train


class TrainSettings(Section):
    """These are the settings of a job that trains one of halfpint's own models."""

    revision: int = 0
    seed: int = 1
    # A teacher has different defaults. Back-translation swaps the sides of every pair.
    role: Role | Literal["student"] = "student"
    languages: Languages  # This model's direction.
    model: Model = Model()
    train: Training = Training()
    both_directions: bool = False  # Its data has both, with target tags.
    pretrain: Pretraining | None = None  # It learns denoising, and `train` does not apply.
    pretrained: bool = False  # It starts from a model that learned denoising.
    adapting: bool = False  # It starts from a trained model: a lower learning rate forgets less.
    healing: bool = False  # It starts from a pruned model, which has much to relearn, but fast.
    word_level: float = 0
    guided_alignment: float = 0
    placeholders: bool = False  # Augmentation has put them in its data. The model records that.
    finetune: Training | None = None
    scales: Literal["tensor"] | None = None  # Quantize per tensor. None is per row.
    bits: Literal[8, 4] = 8

    @property
    def start_translates(self) -> bool:
        """Return whether the starting model, if there is one, may be the best of the training."""
        return bool(self.finetune) or not self.pretrained
