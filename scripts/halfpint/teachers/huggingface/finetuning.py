"""Fine-tune a Hugging Face teacher on the parallel corpus, with the usual `Trainer`."""

import math
from array import array
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from halfpint.config import defaults
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.filters import Record
from halfpint.data.weights import read_weight_runs, repeat_by_weight
from halfpint.formats import layout
from halfpint.metrics.scoring import Scorer
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers.base import Card
from halfpint.teachers.huggingface import HuggingFaceKind
from halfpint.teachers.huggingface.model import PretrainedModel, load_original
from halfpint.training.batching import BatchSampler
from halfpint.training.distributed import DistributedContext, process_group
from halfpint.training.losses import Batch
from halfpint.training.optimizers import Optimizers
from halfpint.training.state import TrainingState, ValidationScore
from halfpint.training.step import TrainStep
from halfpint.training.torch_backend import TorchBackend
from halfpint.training.trainer import Trainer
from halfpint.utils.files import atomic_folder, read_tsv, sha256_of, sha256_of_folder
from halfpint.utils.iterables import batched
from halfpint.utils.logging import info
from halfpint.utils.memory import explaining_out_of_memory

VALIDATION_PAIRS = 300  # A large model decodes slowly.
TOKENIZER_BATCH_PAIRS = 1_000
IGNORE_INDEX = -100  # A label is a target token's id. The loss skips this one, for padding.
TAKE_EXPANDED_MASKS = {"m2m_100", "marian", "mbart", "t5"}  # Other model types are not tested.


@explaining_out_of_memory("fine-tuning the teacher, which needs about 16 bytes a parameter")
def finetune(kind: HuggingFaceKind, folder: Path, threads: int) -> Card:
    """Train the model, save its best weights in the run's folder, and return their card."""
    model, card = load_original(kind, folder)
    model.to_device(threads, gpu=True)
    output = layout.finetuned_teacher(kind.role)
    checkpoint = folder / layout.teacher_checkpoint(kind.role)

    def save() -> str:
        with atomic_folder(folder / output) as partial_folder:
            model.inner.save_pretrained(partial_folder)
            model.tokenizer.save_pretrained(partial_folder)
        return sha256_of_folder(folder / output)

    with process_group(model.inner.device) as ranks:
        trainer = build_trainer(kind, model, card, folder, checkpoint, ranks)
        best = trainer.run(validate_start=True)
        model.import_tensors(best.tensors)
        changes = {"model": str(output), "sha256": ranks.run_on_main(save)}
        info(f"kept update {best.update} (validation BLEU {best.score.bleu:.2f}) as {output}")
    return card.model_copy(update=changes | {"selected_update": best.update})


def build_trainer(
    kind: HuggingFaceKind,
    model: PretrainedModel,
    card: Card,
    folder: Path,
    checkpoint: Path,
    ranks: DistributedContext,
) -> Trainer:
    config, settings = kind.config, kind.settings
    assert config.train, "only a teacher with `train` is fine-tuned"
    is_reversed = settings.role == "back_translation"
    weight_runs = read_weight_runs(folder / layout.CLEANING)
    train_pairs = read_tsv(folder / layout.TRAIN_PAIRS, reverse=is_reversed)
    valid_pairs = filter(all, read_tsv(folder / layout.VALID_PAIRS, reverse=is_reversed))
    corpus = _encode(model, repeat_by_weight(train_pairs, weight_runs))
    recipe = defaults.pretrained_recipe(config.train, corpus.target_tokens, model.max_positions)
    fingerprint = {
        **recipe.fingerprint(),
        "seed": settings.seed,
        "the pretrained model": card.revision or card.sha256,
        "languages": [settings.languages.model_dump(), card.direction],
        "the training data": sha256_of(folder / layout.TRAIN_PAIRS),
        "the weights": [weight for _, weight in weight_runs] if len(weight_runs) > 1 else None,
        "the validation data": sha256_of(folder / layout.VALID_PAIRS),
    }
    validation = list(islice(valid_pairs, VALIDATION_PAIRS))
    state = TrainingState(model.train(), Optimizers(model, recipe.weight_decay), fingerprint)
    loss_function = partial(_loss, model, recipe.label_smoothing)
    backend = TorchBackend(model, loss_function, state.optimizers, recipe.precision)
    step = TrainStep(state, BatchSampler(corpus, recipe, settings.seed), backend, ranks)
    language = settings.languages.target
    # The validator is passed the current weights, which the model already has.
    return Trainer(step, lambda _: _validate(model, validation, language), recipe, checkpoint)


def _encode(model: PretrainedModel, pairs: Iterable[Record]) -> EncodedCorpus:
    ids, lengths = array("i"), array("i")
    for chunk in batched(pairs, TOKENIZER_BATCH_PAIRS):
        sources, targets = zip(*chunk, strict=True)
        labels = model.tokenizer(text_target=list(targets)).input_ids
        for sentence in chain.from_iterable(zip(model.source_ids(sources), labels, strict=True)):
            ids.extend(sentence)
            lengths.append(len(sentence))
    return EncodedCorpus(np.asarray(ids), np.asarray(lengths))


def _loss(model: PretrainedModel, smoothing: float, batch: Batch) -> Tensor:
    """Return the summed cross-entropy. The model shifts the labels into its decoder's input."""
    labels = batch.target.ids.where(batch.target.mask, IGNORE_INDEX)
    inputs = model.encoder_inputs(batch.source)
    if model.inner.config.model_type in TAKE_EXPANDED_MASKS and not labels.is_cpu:
        inputs |= _expanded_masks(batch)
    logits = model.inner(**inputs, labels=labels, use_cache=False).logits
    return functional.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), reduction="sum", label_smoothing=smoothing
    )


def _expanded_masks(batch: Batch) -> dict[str, Tensor]:
    """Return 4-D additive attention masks. To expand 2-D ones, transformers waits for the GPU."""
    length, device = batch.target.ids.shape[1], batch.target.ids.device
    padding = torch.where(batch.source.mask, 0, -math.inf)[:, None, None, :]
    future = torch.full((1, 1, length, length), -math.inf, device=device).triu(1)
    return {"attention_mask": padding, "decoder_attention_mask": future}


@torch.no_grad()
def _validate(model: PretrainedModel, pairs: list[Record], language: str) -> ValidationScore:
    """Return the greedy BLEU and the per-token loss on the pairs."""
    model.eval()
    sources, references = zip(*pairs, strict=True)
    bleu = Scorer(references, language).bleu([best for best, *_ in model.n_best(sources, beam=1)])
    corpus = _encode(model, pairs)
    loss = 0.0
    for pair in range(len(corpus)):
        source, target = (
            PaddedBatch.from_ids([side(pair)[: model.max_positions]], model.inner.device)
            for side in (corpus.source, corpus.target)
        )
        loss += _loss(model, 0.0, Batch(source, target)).item()
    model.train()
    return ValidationScore(bleu, loss / corpus.target_tokens)
