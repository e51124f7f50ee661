"""Train a Hugging Face model with the usual `Trainer`. Fine-tuning and pre-training share this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from halfpint.config.defaults import Recipe
from halfpint.config.training import Training
from halfpint.data.dataset import Corpus
from halfpint.formats import layout
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers.base import Card
from halfpint.teachers.huggingface import HuggingFaceKind
from halfpint.teachers.huggingface.model import PretrainedModel
from halfpint.training.batching import BatchSampler
from halfpint.training.distributed import DistributedContext, process_group
from halfpint.training.losses import Batch
from halfpint.training.optimizers import Optimizers
from halfpint.training.state import TrainingState, ValidationScore
from halfpint.training.step import MemoryFallback, TrainStep
from halfpint.training.torch_backend import TorchBackend
from halfpint.training.trainer import Trainer
from halfpint.utils.files import atomic_folder, write_json
from halfpint.utils.logging import info

VALIDATION_LINES = 300  # A large model is slow.
TOKENIZER_BATCH_LINES = 1_000
IGNORE_INDEX = -100  # A label is a target token's id. The loss skips this one, for padding.
TAKE_EXPANDED_MASKS = {"m2m_100", "marian", "mbart", "t5"}  # Other model types are not tested.


class TrainingData(NamedTuple):
    corpus: Corpus
    fingerprint: dict[str, object]


class TeacherTraining(ABC):
    """A `TeacherTraining` is a loaded model with its data. A subclass gives it the task."""

    model: PretrainedModel
    card: Card
    data: TrainingData
    section: Training  # Its hyperparameters in the config.
    line_counts: dict[str, int] | None = None  # Those that pre-training read, dropped and cut.
    memory_remedy = ""  # What else to try if one sentence does not fit.

    def __init__(self, kind: HuggingFaceKind, folder: Path, threads: int) -> None:
        self.kind, self.folder = kind, folder
        self.prepare()
        self.model.to_device(threads, gpu=True)

    @abstractmethod
    def prepare(self) -> None:
        """Set `model`, `card`, `data` and `section`."""

    @abstractmethod
    def recipe(self, section: Training, target_tokens: int) -> Recipe: ...

    @abstractmethod
    def validate(self) -> ValidationScore:
        """Score the model, which is in eval mode."""

    @abstractmethod
    def validation_seconds(self, valid_pairs: int) -> float:
        """Predict how long one validation takes, with a validation set of this size."""

    def trainer(self, section: Training, checkpoint: Path, ranks: DistributedContext) -> Trainer:
        model, (corpus, fingerprint), settings = self.model, self.data, self.kind.settings
        recipe = self.recipe(section, corpus.target_tokens)
        fingerprint = {
            **recipe.fingerprint(),
            "seed": settings.seed,
            "the pretrained model": self.card.sha256 or self.card.revision,
            **fingerprint,
        }
        state = TrainingState(model.train(), Optimizers(model, recipe.weight_decay), fingerprint)
        loss_function = partial(summed_loss, model, recipe.label_smoothing)
        backend = TorchBackend(model, loss_function, state.optimizers, recipe.precision)
        fallback = MemoryFallback(model.enable_gradient_checkpointing, self.memory_remedy)
        step = TrainStep(
            state, BatchSampler(corpus, recipe, settings.seed), backend, ranks, fallback
        )
        # The validator is passed the current weights, which the model already has.
        return Trainer(step, lambda _: self._validate_in_eval_mode(), recipe, checkpoint)

    def run(self, checkpoint: Path, output: Path) -> int:
        """Train, save the best weights in the folder `output`, and return their update."""
        with process_group(self.model.inner.device) as ranks:
            trainer = self.trainer(self.section, self.folder / checkpoint, ranks)
            best = trainer.run(validate_start=True)
            self.model.import_tensors(best.tensors)
            ranks.run_on_main(lambda: self.save(output, best.update))
            info(f"kept update {best.update} (validation {best.score}) as {output}")
        return best.update

    def save(self, output: Path, selected_update: int) -> None:
        with atomic_folder(self.folder / output) as partial_folder:
            self.model.inner.save_pretrained(partial_folder)
            self.model.tokenizer.save_pretrained(partial_folder)
            if self.line_counts:
                facts = {"selected_update": selected_update, "lines": self.line_counts}
                write_json(partial_folder / layout.PRETRAINING_FACTS, facts)

    @torch.no_grad()
    def _validate_in_eval_mode(self) -> ValidationScore:
        self.model.eval()
        score = self.validate()
        self.model.train()
        return score


def summed_loss(model: PretrainedModel, smoothing: float, batch: Batch) -> Tensor:
    """Return the summed cross-entropy. The model shifts the labels into its decoder's input."""
    labels = batch.target.ids.where(batch.target.mask, IGNORE_INDEX)
    inputs = model.encoder_inputs(batch.source)
    if model.inner.config.model_type in TAKE_EXPANDED_MASKS and not labels.is_cpu:
        inputs |= _expanded_masks(batch)
    logits = model.inner(**inputs, labels=labels, use_cache=False).logits
    return functional.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), reduction="sum", label_smoothing=smoothing
    )


def mean_loss(model: PretrainedModel, pairs: Sequence[tuple[ArrayLike, ArrayLike]]) -> float:
    """Return the per-token loss. One pair at a time needs less memory than training does."""
    loss = 0.0
    for pair in pairs:
        source, target = (PaddedBatch.from_ids([side], model.inner.device) for side in pair)
        loss += summed_loss(model, 0.0, Batch(source, target)).item()
    return loss / sum(np.size(target) for _, target in pairs)


def _expanded_masks(batch: Batch) -> dict[str, Tensor]:
    """Return 4-D additive attention masks. To expand 2-D ones, transformers waits for the GPU."""
    length, device = batch.target.ids.shape[1], batch.target.ids.device
    padding = torch.where(batch.source.mask, 0, -math.inf)[:, None, None, :]
    future = torch.full((1, 1, length, length), -math.inf, device=device).triu(1)
    return {"attention_mask": padding, "decoder_attention_mask": future}
