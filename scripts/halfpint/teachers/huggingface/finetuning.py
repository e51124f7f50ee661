"""Fine-tuning a Hugging Face teacher on the parallel corpus, in the one training loop."""

from array import array
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from halfpint.config import defaults
from halfpint.config.teachers import HuggingFaceTeacher, TeacherSettings
from halfpint.data.dataset import CHUNK_PAIRS, EncodedCorpus
from halfpint.data.filters import Record
from halfpint.data.weights import read_weight_runs, repeat_by_weight
from halfpint.formats import layout
from halfpint.metrics.scoring import Scorer
from halfpint.models.transformer import PaddedBatch
from halfpint.teachers import Card
from halfpint.teachers.huggingface.model import Pretrained, describe, open_model
from halfpint.training import devices
from halfpint.training.batching import Batch, Batches
from halfpint.training.distributed import DistributedContext, process_group
from halfpint.training.optimizers import adamw
from halfpint.training.state import Score, TrainingState
from halfpint.training.step import TrainStep
from halfpint.training.trainer import Trainer
from halfpint.utils.files import atomic_folder, read_tsv, sha256_of, sha256_of_folder
from halfpint.utils.logging import info

VALIDATION_PAIRS = 300  # A large model decodes slowly.
IGNORED = -100


def finetune(
    config: HuggingFaceTeacher,
    settings: TeacherSettings,
    folder: Path,
    checkpoint: Path,
    threads: int,
) -> Card:
    card = describe(config, settings.languages)
    model = open_model(config, settings, card, folder, threads, gpu=True)
    output = layout.finetuned_teacher(settings.role)

    def publish() -> str:
        with atomic_folder(folder / output) as place:
            model.inner.save_pretrained(place)
            model.tokenizer.save_pretrained(place)
        return sha256_of_folder(folder / output)

    with process_group(model.inner.device) as ranks:
        trainer = assemble(config, settings, model, card, folder, checkpoint, ranks)
        best = trainer.run(validate_start=True)
        model.import_tensors(best.tensors)
        tuned = {"model": str(output), "sha256": ranks.by_leader(publish)}
        info(f"kept update {best.update} (validation BLEU {best.score.bleu:.2f}) as {output}")
    return card.model_copy(update=tuned | {"selected_update": best.update})


def assemble(
    config: HuggingFaceTeacher,
    settings: TeacherSettings,
    model: Pretrained,
    card: Card,
    folder: Path,
    checkpoint: Path,
    ranks: DistributedContext,
) -> Trainer:
    assert config.train, "only a teacher with `train` is fine-tuned"
    device, reverse = model.inner.device, settings.role == "back_translation"
    runs = read_weight_runs(folder / layout.CLEANING)
    corpus = _encode(
        model, repeat_by_weight(read_tsv(folder / layout.TRAIN_PAIRS, reverse=reverse), runs)
    )
    valid = filter(all, read_tsv(folder / layout.VALID_PAIRS, reverse=reverse))
    recipe = defaults.pretrained_recipe(config.train, corpus.target_tokens, model.positions)
    fingerprint = {
        **recipe.fingerprint(),
        "seed": settings.seed,
        "the pretrained model": card.revision or card.sha256,
        "languages": [settings.languages.model_dump(), card.direction],
        "the training data": sha256_of(folder / layout.TRAIN_PAIRS),
        "the weights": [weight for _, weight in runs] if len(runs) > 1 else None,
        "the validation data": sha256_of(folder / layout.VALID_PAIRS),
    }
    validation = list(islice(valid, VALIDATION_PAIRS))
    updater = TrainStep(
        TrainingState(model.train(), [adamw(model.parameters(), recipe)], fingerprint),
        Batches(corpus, recipe, settings.seed),
        partial(_loss, model, recipe.label_smoothing),
        device=device,
        bf16=devices.uses_bf16(device, recipe.precision),
        ranks=ranks,
    )
    language = settings.languages.target
    # The weights that the validator is given are the model's own, as they stand.
    return Trainer(updater, lambda _: _validate(model, validation, language), recipe, checkpoint)


def _encode(model: Pretrained, pairs: Iterator[Record]) -> EncodedCorpus:
    ids, lengths = array("i"), array("i")
    while chunk := list(islice(pairs, CHUNK_PAIRS)):
        sources, targets = zip(*chunk, strict=True)
        labels = model.tokenizer(text_target=list(targets)).input_ids
        for sentence in chain.from_iterable(zip(model.source_ids(sources), labels, strict=True)):
            ids.extend(sentence)
            lengths.append(len(sentence))
    return EncodedCorpus(np.asarray(ids), np.asarray(lengths))


def _loss(model: Pretrained, smoothing: float, batch: Batch) -> Tensor:
    # Given labels, each family shifts them into its decoder's input in its own way.
    labels = batch.target.ids.where(batch.target.mask, IGNORED)
    logits = model.inner(**model.encoder_inputs(batch.source), labels=labels).logits
    return functional.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), reduction="sum", label_smoothing=smoothing
    )


@torch.no_grad()
def _validate(model: Pretrained, pairs: list[Record], language: str) -> Score:
    model.eval()
    sources, references = zip(*pairs, strict=True)
    bleu = Scorer(references, language).bleu([own[0] for own in model.n_best(sources, beam=1)])
    corpus, loss = _encode(model, iter(pairs)), 0.0
    for pair in range(len(corpus)):
        source, target = (
            PaddedBatch.of([side(pair)[: model.positions]], model.inner.device)
            for side in (corpus.source, corpus.target)
        )
        loss += _loss(model, 0.0, Batch(source, target, np.array([pair]))).item()
    model.train()
    return Score(bleu, loss / corpus.target_tokens)
