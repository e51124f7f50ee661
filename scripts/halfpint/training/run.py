"""Assemble a `Trainer` for any of halfpint's own models, and save its best model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from halfpint.config import defaults
from halfpint.config.defaults import Recipe
from halfpint.config.training import TrainSettings
from halfpint.data.weights import training_size
from halfpint.formats import layout
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.models.quantization import build_inference_model, make_quantization_aware
from halfpint.models.transformer import Transformer, build_model
from halfpint.training import devices
from halfpint.training.backend import Backend
from halfpint.training.batching import BatchSampler
from halfpint.training.distributed import DistributedContext, process_group
from halfpint.training.kernels import choose_kernel
from halfpint.training.native import NativeBackend, can_train_natively
from halfpint.training.optimizers import Optimizers
from halfpint.training.state import TrainingState
from halfpint.training.step import TrainStep
from halfpint.training.tasks import denoising_task, translation_task
from halfpint.training.torch_backend import TorchBackend
from halfpint.training.trainer import Trainer
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, sha256_of
from halfpint.utils.logging import info
from halfpint.utils.memory import explaining_out_of_memory


@explaining_out_of_memory("training")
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
    """Train from the model file `start`, or from random weights, and save the best to `output`.

    `folder` is the run's folder, and `data` the encoded corpus in it. With `settings.finetune` the
    training is quantization-aware, and with a `teacher` it uses word-level distillation.
    """
    device = devices.choose_device()
    threads = devices.configure_process(device, threads)
    with process_group(device) as ranks:
        initial, trainer = build_trainer(
            settings,
            folder,
            start,
            checkpoint,
            data,
            teacher,
            device=device,
            threads=threads,
            ranks=ranks,
        )
        best = trainer.run(validate_start=start is not None and settings.start_translates)
        kept = _with_training_flags(initial, settings, folder / data) if best.update else initial
        kept = replace(kept, tensors=kept.tensors | best.tensors, selected_update=best.update)
        ranks.run_on_main(lambda: kept.save(output))
        info(f"kept update {best.update} (validation {best.score}) as {output}")


def build_trainer(
    settings: TrainSettings,
    folder: Path,
    start: Path | None,
    checkpoint: Path,
    data: Path,
    teacher: Path | None,
    *,
    device: torch.device,
    threads: int,
    ranks: DistributedContext,
) -> tuple[ModelFile, Trainer]:
    """Return the initial model and its `Trainer`. The arguments are those of `train`."""
    torch.manual_seed(settings.seed)
    data, make_task = folder / data, denoising_task if settings.pretrain else translation_task
    initial = _load_start(settings, start) if start else _random_model(settings, folder)
    if settings.guided_alignment:
        initial.architecture.family.require("guided_alignment", "guided_alignment", "Set it to 0")
    task = make_task(
        settings, _with_training_flags(initial, settings, data), folder, data, device, threads
    )
    recipe = defaults.recipe_for(settings, initial.architecture, task.epoch_tokens)
    info(", ".join(f"{key} {value}" for key, value in initial.architecture.to_header().items()))

    model = build_model(initial.architecture, recipe.dropout)
    model.import_tensors(initial.tensors)
    if settings.scales:
        info("the fine-tune uses one scale per tensor, not per row, for the export to Bergamot")
    if settings.finetune:
        make_quantization_aware(model, initial)
    model.to(device)

    teacher_file, teacher_weights = _load_teacher(teacher, initial) if teacher else None, None
    if teacher:
        teacher_weights = np.full(len(task.corpus), settings.word_level, dtype=np.float32)
        if teacher != start:  # Only the student's fp32 model was trained on augmented text.
            teacher_weights[np.fromfile(data / layout.AUGMENTED, dtype=np.bool_)] = 0

    # The log quotes these keys to explain what changed. One that a checkpoint lacks counts as None.
    corpus_hashes = [sha256_of(data / name) for name in (layout.IDS, layout.LENGTHS)]
    fingerprint = {
        **recipe.fingerprint(),
        **task.fingerprint,
        **initial.architecture.to_header(),
        "the scales": settings.scales,
        "the bits": None if settings.bits == 8 else settings.bits,
        "seed": settings.seed,
        "languages": settings.languages.model_dump(),
        "the stage's revision": settings.revision,
        "the training data": [*corpus_hashes, initial.vocabulary.sha256],
        "the validation data": sha256_of(folder / layout.VALID_PAIRS),
        "the starting model": start and sha256_of(start),
        "word_level": teacher and settings.word_level,
        "the teacher": teacher and sha256_of(teacher),
    }
    state = TrainingState(model, Optimizers.for_transformer(model, recipe), fingerprint)
    upsample = initial.architecture.upsample
    sampler = BatchSampler(
        task.corpus, recipe, settings.seed, teacher_weights, upsample, task.alignment
    )
    backend = _backend(model, initial, teacher_file, state.optimizers, recipe, threads)
    step = TrainStep(state, sampler, backend, ranks)
    return initial, Trainer(step, task.validator, recipe, checkpoint)


def _with_training_flags(start: ModelFile, settings: TrainSettings, data: Path) -> ModelFile:
    """Return the model marked with what this training teaches. A fine-tune only keeps that."""
    mix = read_json(data / layout.MIX) if (data / layout.MIX).exists() else {}
    taught = {
        "guided_alignment": settings.guided_alignment > 0,
        "placeholders": settings.placeholders and start.vocabulary.has_placeholders,
        "inline_terms": "term_endings" in mix,
    }
    flags: dict[str, Any] = {
        flag: is_taught and (getattr(start, flag) or not settings.finetune)
        for flag, is_taught in taught.items()
    }
    endings = tuple(map(tuple, mix["term_endings"])) if flags["inline_terms"] else ()
    return replace(start, **flags, term_endings=endings)


def _backend(
    model: Transformer,
    initial: ModelFile,
    teacher: ModelFile | None,
    optimizers: Optimizers,
    recipe: Recipe,
    threads: int,
) -> Backend[Any]:
    """Return the C++ backend if it can run on the model's device, and else PyTorch's."""
    device = model.embedding.weight.device
    is_supported = all(can_train_natively(file.architecture) for file in (initial, teacher) if file)
    if device.type == "cpu" and is_supported and (kernel := choose_kernel(recipe.precision)):
        torch.set_num_threads(1)  # PyTorch's idle threads would spin on the engine's cores.
        return NativeBackend(
            model, initial, teacher, optimizers, recipe, kernel=kernel, threads=threads
        )
    frozen_teacher = build_inference_model(teacher, "fp32").to(device) if teacher else None
    loss_function = model.architecture.family.load("loss").for_recipe(model, recipe, frozen_teacher)
    return TorchBackend(model, loss_function, optimizers, recipe.precision)


def _load_start(settings: TrainSettings, path: Path) -> ModelFile:
    """Load the starting model in fp32. For a fine-tune, mark how it will be quantized."""
    model = ModelFile.load(path).as_fp32()
    if model.shortlist:
        info("the start's shortlist is left out. With `shortlist: true`, the run extends it")
    source, target = _languages_in_file(settings)
    model = replace(model, source_language=source, target_language=target, shortlist=None)
    if not settings.finetune:
        return model
    if settings.bits == 4:
        return replace(model.with_int4_grids(), finetuned=True)
    return replace(model, kind="qat8", finetuned=True, scales=settings.scales or "row")


def _random_model(settings: TrainSettings, folder: Path) -> ModelFile:
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    pairs = training_size(read_json(folder / layout.CLEANING))
    architecture = defaults.architecture_for(settings, len(vocabulary), pairs)
    source, target = _languages_in_file(settings)
    tensors = build_model(architecture).export_tensors()
    return ModelFile("fp32", architecture, vocabulary, source, target, tensors)


def _languages_in_file(settings: TrainSettings) -> tuple[str, str]:
    if settings.pretrain:
        return UNDETERMINED, UNDETERMINED
    if settings.both_directions:  # The vocabulary's tags name the two.
        return MULTIPLE, MULTIPLE
    return settings.languages.source, settings.languages.target


def _load_teacher(path: Path, student: ModelFile) -> ModelFile:
    teacher = ModelFile.load(path)
    for model in (teacher, student):
        model.architecture.family.require("word_level", path, "Train with no such teacher")
    if teacher.vocabulary.sha256 != student.vocabulary.sha256:
        raise HalfpintError(
            f"{path} has another vocabulary than the student, so their distributions cannot be "
            "compared. Take the teacher's with vocab.from, or remove distill.word_level."
        )
    return teacher.as_fp32()
