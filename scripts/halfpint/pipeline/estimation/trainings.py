"""A few updates and a validation of each training, scaled to its whole length."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict
from itertools import count
from pathlib import Path

import torch

from halfpint.config.defaults import Recipe
from halfpint.config.stages import MixSettings
from halfpint.config.training import Model, Training
from halfpint.formats import layout
from halfpint.pipeline.estimation import untrained
from halfpint.pipeline.estimation.costs import Cost, Findings, call, repeated, timed
from halfpint.pipeline.estimation.miniature import size_of
from halfpint.pipeline.lessons import FINETUNES, Lessons
from halfpint.pipeline.plan import as_json
from halfpint.pipeline.workload import (
    DEALING_BYTES,
    STUDENT_STAGES,
    TEACHER_ROLES,
    Course,
    Workload,
)
from halfpint.training import devices, lr_finder, run
from halfpint.training.distributed import DistributedContext
from halfpint.training.state import Best, Score
from halfpint.training.trainer import Trainer
from halfpint.utils.files import partial_path, read_json
from halfpint.utils.hardware import peak_memory_mb

# On a CPU, a large model's trial has small updates: at most this many parameters times tokens.
TRIAL_WORK_PER_THREAD = 2e10
KEPT_CHECKPOINTS = 3


def try_training(
    work: Workload, rule: str, subject: str, *, threads: int, gpus: int, seconds: float
) -> Findings:
    start_up = time.process_time()
    device = devices.choose_device()
    devices.configure_process(device, threads)
    course, costs = work.course(rule, subject), []
    if rule in TEACHER_ROLES:
        start, data, teacher, output = None, layout.ENCODED, None, layout.trained_teacher(subject)
    else:
        lessons, own = Lessons(work.plan), STUDENT_STAGES[rule]
        start, data = lessons.start(subject, own), lessons.data(subject, own)
        teacher = next(iter(lessons.word_level_teacher(subject, own)), None)
        output = layout.model(subject, own)
        if own not in FINETUNES and data != layout.ENCODED:
            costs.append(_try_mixing(work, subject, own, course))

    recipe, parameters = course.recipe, course.shape.parameters
    tokens = trial_tokens(recipe, parameters, device)
    brief = brief_training(recipe, tokens)
    shape = {key: value for key, value in asdict(course.shape).items() if key in Model.model_fields}
    settings = course.settings.model_copy(
        update={
            "model": Model(**shape),
            "train": brief,
            "finetune": course.settings.finetune and brief,
        }
    )
    assembling = time.perf_counter()
    initial, trainer = run.build_trainer(
        settings,
        Path(),
        start,
        output.with_suffix(".ckpt"),
        data,
        teacher,
        device=device,
        ranks=DistributedContext(),
    )
    start_up += time.perf_counter() - assembling
    initial.save(output)
    validation = untrained.at_natural_length(
        initial,
        lambda model: timed(lambda: trainer.validator(model.tensors)),
        reverse=settings.role == "back_translation",
    )
    validation *= work.volume.valid_lines / len(untrained.sources())
    total, disk = whole_training(trainer, recipe, validation, start is not None, gpus, seconds)

    passes = (min(own, recipe.micro_batch_tokens) for own in (recipe.batch_tokens, tokens))
    real, tried = map(course.activation_bytes, passes)
    memory = peak_memory_mb() + (DEALING_BYTES * course.pairs + real - tried) / 1e6
    cost = Cost(rule, subject, start_up + total, memory, disk + size_of(output), threads=threads)
    return Findings([*costs, cost], {str(output): size_of(output)})


def trial_tokens(recipe: Recipe, parameters: int, device: torch.device) -> int:
    affordable = round(TRIAL_WORK_PER_THREAD * torch.get_num_threads() / parameters)
    least = recipe.max_sentence_tokens
    return min(recipe.batch_tokens, max(affordable, least) if device.type == "cpu" else 10**9)


def brief_training(recipe: Recipe, tokens: int) -> Training:
    """The real recipe's choices, which the miniature's size would otherwise change."""
    keys = {key: value for key, value in asdict(recipe).items() if key in Training.model_fields}
    return Training.model_validate(keys | {"batch_tokens": tokens, "updates": 1})


def whole_training(
    trainer: Trainer,
    recipe: Recipe,
    validation: float,
    validates_start: bool,
    gpus: int,
    seconds: float,
) -> tuple[float, int]:
    """Its seconds if patience does not end it, and its checkpoints' bytes."""
    updater, updates = trainer.updater, count(1)

    def update() -> None:
        updater.apply(next(updates), recipe.learning_rate / 100)

    def step() -> None:
        for optimizer in updater.state.optimizers:
            optimizer.step()

    # The first updates allocate their memory.
    repeated(_finished(update), seconds / 5, most=5)
    each = repeated(_finished(update), seconds, most=recipe.updates)
    stepping = timed(_finished(step))
    passes = max(0, each - stepping) * recipe.batch_tokens / trainer.recipe.batch_tokens
    updater.state.best = Best(0, Score(0, 0), updater.state.model.export_tensors())
    checkpoint = partial_path(Path("checkpoint"))
    saving = timed(lambda: updater.state.save(checkpoint))
    total = (
        (recipe.updates + recipe.find_rate * len(lr_finder.RATES))
        * (passes / max(1, gpus) + stepping)
        + (math.ceil(recipe.updates / recipe.validate_every) + validates_start) * validation
        + math.ceil(recipe.updates / recipe.checkpoint_every) * saving
    )
    return total, KEPT_CHECKPOINTS * size_of(checkpoint)


def _finished(work: Callable[[], None]) -> Callable[[], None]:
    def waited_for() -> None:
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return waited_for


def _try_mixing(work: Workload, student: str, own: str, course: Course) -> Cost:
    """References stand in for the teachers' output."""
    lessons, output = Lessons(work.plan), layout.mixed(student, own)
    augment = work.plan.config.students[student].augmentation
    once = MixSettings(augment=augment and augment.model_copy(update={"copies": 1}))
    start = lessons.start_option(student)
    trial = call("mix", "--settings", as_json(once), *start, "--output", output)
    growth = course.pairs / read_json(output / layout.MIX)["pairs"]["references"]
    start_up = call("mix", "--help").seconds
    seconds = trial.scaled(growth, start_up)
    return Cost("mix_corpus", student, seconds, trial.memory_mb, size_of(output) * growth)
