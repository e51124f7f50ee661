"""The stages that train: they assemble the loop's parts, and publish its best weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.training import TrainSettings
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.models.quantization import build_inference_model, make_quantization_aware
from halfpint.models.transformer import Transformer
from halfpint.training import devices
from halfpint.training.batching import Batches
from halfpint.training.distributed import DistributedContext, process_group
from halfpint.training.losses import CrossEntropy, WordLevel
from halfpint.training.optimizers import build_optimizers
from halfpint.training.state import TrainingState
from halfpint.training.step import TrainStep
from halfpint.training.trainer import Trainer
from halfpint.training.validation import Validator
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_tsv, sha256_of
from halfpint.utils.logging import info


def train(
    settings: TrainSettings,
    *,
    folder: Path,
    start: Path | None,
    checkpoint: Path,
    output: Path,
    threads: int,
    data: Path = layout.ENCODED,
    teacher: Path | None = None,
) -> None:
    """Train from random weights or from `start`; for rounding, if the settings have `finetune`."""
    device = devices.choose_device()
    devices.configure_process(device, threads)
    with process_group(device) as ranks:
        initial, trainer = build_trainer(
            settings, folder, start, checkpoint, data, teacher, device=device, ranks=ranks
        )
        best = trainer.run(validate_start=start is not None)
        kept = replace(initial, tensors=initial.tensors | best.tensors, selected_update=best.update)
        ranks.by_leader(lambda: kept.save(output))
        info(f"kept update {best.update} (validation BLEU {best.score.bleu:.2f}) as {output}")


def build_trainer(
    settings: TrainSettings,
    folder: Path,
    start: Path | None,
    checkpoint: Path,
    data: Path,
    teacher: Path | None,
    *,
    device: torch.device,
    ranks: DistributedContext,
) -> tuple[ModelFile, Trainer]:
    """The model as it starts, and what will train it."""
    torch.manual_seed(settings.seed)
    data, reverse = folder / data, settings.role == "back_translation"
    corpus = EncodedCorpus.open(data, reverse=reverse)
    mix = read_json(data / layout.MIX) if (data / layout.MIX).exists() else {}
    initial = _initial_model(settings, folder, start, read_json(folder / layout.CLEANING)["kept"])
    recipe = defaults.recipe_for(
        settings, initial.architecture.width, corpus.target_tokens // mix.get("copies", 1)
    )
    info(", ".join(f"{key} {value}" for key, value in initial.architecture.stored().items()))

    model = Transformer(initial.architecture, recipe.dropout)
    model.import_tensors(initial.tensors)
    if settings.scales:
        info("the fine-tune uses one scale per tensor, not per row, for the export to Bergamot")
    if settings.finetune:
        make_quantization_aware(model, initial)
    model.to(device)

    fingerprint = _fingerprint(settings, recipe, initial, folder, data, start)
    fingerprint["word_level"] = teacher and settings.word_level
    fingerprint["the teacher"] = teacher and sha256_of(teacher)
    word_level = None
    if teacher:
        taught_by = _teacher(teacher, initial).to(device)
        # A student's own fp32 self has learned augmented text. Any other teacher has not.
        varied = np.zeros(len(corpus), dtype=np.bool_)
        if teacher != start:
            varied = np.fromfile(data / layout.AUGMENTED, dtype=np.bool_)
        word_level = WordLevel(taught_by, settings.word_level, varied)
    updater = TrainStep(
        TrainingState(model, build_optimizers(model, recipe), fingerprint),
        Batches(corpus, recipe, settings.seed),
        CrossEntropy(model, recipe.label_smoothing, word_level),
        device=device,
        bf16=devices.uses_bf16(device, recipe.precision),
        ranks=ranks,
    )
    validator = Validator(
        list(read_tsv(folder / layout.VALID_PAIRS, reverse=reverse)),
        package=lambda tensors: replace(initial, tensors=initial.tensors | tensors),
        dtype="int8" if settings.finetune else "fp32",
        device=device,
    )
    return initial, Trainer(updater, validator, recipe, checkpoint)


def _initial_model(
    settings: TrainSettings, folder: Path, start: Path | None, pairs: int
) -> ModelFile:
    source, target = settings.languages.source, settings.languages.target
    if start:
        given = ModelFile.load(start).as_fp32()
        if given.shortlist:
            info("the start's shortlist is left out. With `shortlist: true`, the run extends it")
        given = replace(given, source_language=source, target_language=target, shortlist=None)
        if not settings.finetune:
            return given
        if settings.bits == 4:
            return replace(given.with_grids(), finetuned=True)
        return replace(given, kind="qat8", finetuned=True, scales=settings.scales or "row")
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    architecture = defaults.architecture_for(settings, len(vocabulary), pairs)
    tensors = Transformer(architecture).export_tensors()
    return ModelFile("fp32", architecture, vocabulary, source, target, tensors)


def _teacher(path: Path, student: ModelFile) -> Transformer:
    teacher = ModelFile.load(path)
    if teacher.vocabulary.sha256 != student.vocabulary.sha256:
        raise HalfpintError(
            f"{path} has another vocabulary than the student, so their distributions cannot be "
            "compared. Take the teacher's with vocab.from, or remove distill.word_level."
        )
    return build_inference_model(teacher.as_fp32(), "fp32")


def _fingerprint(
    settings: TrainSettings,
    recipe: Recipe,
    initial: ModelFile,
    folder: Path,
    data: Path,
    start: Path | None,
) -> dict[str, object]:
    """Named so that the log can say what changed. A key that a checkpoint lacks counts as None."""
    encoded = [sha256_of(data / name) for name in (layout.IDS, layout.LENGTHS)]
    return {
        **recipe.fingerprint(),
        **initial.architecture.stored(),
        "the scales": settings.scales,
        "the bits": None if settings.bits == 8 else settings.bits,
        "seed": settings.seed,
        "languages": settings.languages.model_dump(),
        "the stage's revision": settings.revision,
        "the training data": [*encoded, initial.vocabulary.sha256],
        "the validation data": sha256_of(folder / layout.VALID_PAIRS),
        "the starting model": start and sha256_of(start),
    }
