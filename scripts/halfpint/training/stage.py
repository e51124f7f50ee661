"""The stages that train: they assemble the loop's parts, and publish its best weights."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

import torch

from halfpint import layout
from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.stages import TrainSettings
from halfpint.data.corpus import read_tsv
from halfpint.data.encoded import EncodedCorpus
from halfpint.files import lock, sha256_of
from halfpint.machine import available_cores
from halfpint.messages import say
from halfpint.model.quantized import make_quantization_aware
from halfpint.model.transformer import Transformer
from halfpint.modelfile import ModelFile
from halfpint.training import hardware
from halfpint.training.batches import Batches
from halfpint.training.loop import Trainer
from halfpint.training.objectives import CrossEntropy
from halfpint.training.optimizers import build_optimizers
from halfpint.training.state import TrainingState
from halfpint.training.validation import Validator
from halfpint.vocab import Vocabulary


def train(
    settings: TrainSettings,
    *,
    folder: Path,
    start: Path | None,
    checkpoint: Path,
    output: Path,
    threads: int,
) -> None:
    """Train from random weights or from `start`; for 8 bits, if the settings have `finetune`."""
    device = hardware.choose_device()
    threads = min(threads, available_cores())  # Surplus threads make PyTorch many times slower.
    hardware.configure_process(device, threads)
    torch.manual_seed(settings.seed)
    corpus = EncodedCorpus(folder)
    initial = ModelFile.load(start) if start else _random_model(settings, folder, len(corpus))
    recipe = defaults.training_recipe(
        settings.train, initial.architecture.width, corpus.target_tokens
    )
    if settings.finetune:
        recipe = defaults.finetuning_recipe(settings.finetune, recipe)
        initial = replace(initial, kind="qat8", finetuned=True)

    model = Transformer(initial.architecture, recipe.dropout)
    model.import_tensors(initial.tensors)
    if settings.finetune:
        make_quantization_aware(model)
    model.to(device)

    fingerprint = _fingerprint(settings, recipe, initial, folder, start)
    trainer = Trainer(
        state=TrainingState(model, build_optimizers(model, recipe), fingerprint),
        batches=Batches(corpus, recipe, settings.seed),
        objective=CrossEntropy(recipe.label_smoothing),
        validator=Validator(
            list(read_tsv(folder / layout.VALID_PAIRS)),
            package=lambda tensors: replace(initial, tensors=tensors),
            dtype="int8" if settings.finetune else "fp32",
            device=device,
        ),
        recipe=recipe,
        seed=settings.seed,
        device=device,
        bf16=hardware.uses_bf16(device, recipe.precision),
        checkpoint=checkpoint,
    )
    _announce(trainer, threads)
    with _sole_writer(checkpoint):
        best = trainer.run(validate_start=start is not None)
        replace(initial, tensors=best.tensors, selected_update=best.update).save(output)
    say(f"kept update {best.update} (validation BLEU {best.score.bleu:.2f}) as {output}")


def _random_model(settings: TrainSettings, folder: Path, pairs: int) -> ModelFile:
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    architecture = settings.model.architecture(len(vocabulary), defaults.preset(pairs))
    return ModelFile(
        kind="fp32",
        architecture=architecture,
        vocabulary=vocabulary,
        source_language=settings.languages.source,
        target_language=settings.languages.target,
        tensors=Transformer(architecture).export_tensors(),
    )


def _fingerprint(
    settings: TrainSettings, recipe: Recipe, initial: ModelFile, folder: Path, start: Path | None
) -> dict[str, object]:
    """Named so that the log can say what changed."""
    data = (layout.ENCODED_IDS, layout.ENCODED_LENGTHS, layout.VOCABULARY)
    return {
        **{key: value for key, value in asdict(recipe).items() if key != "checkpoint_every"},
        **asdict(initial.architecture),
        "seed": settings.seed,
        "languages": settings.languages.model_dump(),
        "the stage's revision": settings.revision,
        "the training data": [sha256_of(folder / path) for path in data],
        "the validation data": sha256_of(folder / layout.VALID_PAIRS),
        "the starting model": start and sha256_of(start),
    }


def _sole_writer(checkpoint: Path) -> IO[bytes]:
    """A job can outlive its Snakemake. The next one waits for it, and finds the work done."""
    path = checkpoint.with_suffix(".lock")
    try:
        return lock(path, wait=False)
    except BlockingIOError:
        say(f"waiting for another job that is writing {checkpoint}")
        return lock(path, wait=True)


def _announce(trainer: Trainer, threads: int) -> None:
    architecture, batches = trainer.state.model.architecture, trainer.batches
    arithmetic = "bf16 autocast" if trainer.bf16 else "fp32"
    say(
        f"training {architecture.parameters:,} parameters on {trainer.device}, "
        f"in {arithmetic}, with {threads} threads"
    )
    for values in (architecture, trainer.recipe):
        say(", ".join(f"{key} {value}" for key, value in asdict(values).items()))
    say(f"an epoch has {batches.updates_per_epoch:,.0f} updates")
    if batches.too_long:
        say(f"left out {batches.too_long:,} pairs that are longer than max_sentence_tokens")
