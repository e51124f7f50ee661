"""What a teacher's translating will cost, and a pretrained one's fine-tune."""

import math
import time
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from halfpint.config import defaults
from halfpint.config.teachers import HuggingFaceTeacher, TeacherSettings, TrainedTeacher
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.latency import ROUNDS
from halfpint.pipeline.estimation import untrained
from halfpint.pipeline.estimation.costs import Cost, Findings, timed
from halfpint.pipeline.estimation.miniature import size_of
from halfpint.pipeline.teaching import Teaching
from halfpint.pipeline.workload import Workload
from halfpint.teachers import Teacher, halfpint_model, kinds
from halfpint.utils.files import partial_path, read_json, read_lines
from halfpint.utils.hardware import peak_memory_mb

MOST_LINES = 4_096
ENOUGH_SECONDS = 1


class Speed(NamedTuple):
    call: float  # Seconds for one line alone.
    line: float  # For each further one.

    def seconds(self, lines: float, chunk: int) -> float:
        return math.ceil(lines / chunk) * self.call + lines * self.line


def try_teaching(work: Workload, role: Role, threads: int) -> Findings:
    config, volume = work.plan.config, work.volume
    settings = TeacherSettings.model_validate_json(Teaching(work.plan).settings(role))
    kinds.describe(settings, Path()).save(Path(), role)
    described = time.process_time()
    teacher = kinds.open_teacher(settings, Path(), threads, gpu=True)
    start_up = time.process_time()  # Mostly imports, which each job pays.
    speed = _speed(teacher, settings, config.beam(role), threads)
    memory = peak_memory_mb(children=teacher.runs_apart)

    costs = [Cost("describe_teacher", role, described, memory)]
    if role in config.distilled_roles:
        lines, shards = work.lines_to_translate(role), config.distill.shards
        growth = lines / read_json(layout.CLEANING)["kept"]
        reading = timed(lambda: sum(1 for _ in read_lines(layout.TRAIN_PAIRS))) * growth
        seconds = start_up + reading + speed.seconds(lines / shards, teacher.chunk_lines)
        packed = size_of(layout.TRAIN_PAIRS) * growth
        # The journals are plain text, and hold one side.
        costs.append(Cost("translate_shard", role, seconds, memory, 2.5 * packed, shards, threads))
    if role == "teacher":
        tests, timed_lines = (
            len(config.data.test_names),
            min(teacher.timed_lines, volume.test_lines),
        )
        testing = start_up + speed.seconds(volume.test_lines, teacher.chunk_lines)
        alone = min(config.evaluate.latency_sentences, timed_lines // 4)
        cores = 1 if teacher.runs_apart else threads
        timing = ROUNDS * cores * speed.seconds(timed_lines, timed_lines) + alone * speed.call
        costs.append(Cost("test_teacher", role, testing, memory, jobs=tests, threads=threads))
        costs.append(Cost("time_teacher", role, start_up + timing, memory, threads=0))
    return Findings(costs)


def _speed(teacher: Teacher, settings: TeacherSettings, beam: int, threads: int) -> Speed:
    reverse = settings.role == "back_translation"
    lines = untrained.sources(reverse=reverse)
    if not isinstance(settings.teacher, TrainedTeacher):
        return measure_speed(teacher, lines, beam)

    def seconds_of(model: ModelFile) -> float:
        model.save(path := partial_path(Path("teacher")))
        stand_in = halfpint_model.OwnModel(path, "auto", threads, gpu=True)
        return timed(lambda: stand_in.n_best(lines, beam))

    model = ModelFile.load(layout.trained_teacher(settings.role))
    each = untrained.at_natural_length(model, seconds_of, reverse=reverse) / len(lines)
    return Speed(2 * threads * each, each)  # A line alone has one thread, and no batch to share.


def measure_speed(teacher: Teacher, lines: list[str], beam: int) -> Speed:
    def seconds(count: int) -> float:
        return timed(lambda: teacher.n_best(list(islice(cycle(lines), count)), beam))

    alone, count = min(seconds(1), seconds(1)), 16
    while (many := seconds(count)) < alone + ENOUGH_SECONDS and count < MOST_LINES:
        count *= 4
    return Speed(alone, max(0, many - alone) / (count - 1))


def try_finetuning(work: Workload, role: Role, threads: int, gpus: int, seconds: float) -> Findings:
    from halfpint.pipeline.estimation.trainings import brief_training, trial_tokens, whole_training
    from halfpint.teachers.huggingface import finetuning, model  # An extra.
    from halfpint.training.distributed import DistributedContext

    settings = TeacherSettings.model_validate_json(Teaching(work.plan).settings(role))
    config, volume = settings.teacher, work.volume
    assert isinstance(config, HuggingFaceTeacher)
    assert config.train
    card = model.describe(config, settings.languages)
    opened = model.open_model(config, settings, card, Path(), threads, gpu=True)
    start_up = time.process_time()
    lines = untrained.sources(reverse=role == "back_translation")
    tokens = sum(map(len, opened.source_ids(lines))) / len(lines) * volume.weighted_pairs
    recipe = defaults.pretrained_recipe(config.train, round(tokens), opened.positions)
    validated = min(volume.valid_lines, finetuning.VALIDATION_PAIRS)
    validation = measure_speed(opened, lines, 1).seconds(validated, validated)

    brief = brief_training(recipe, trial_tokens(recipe, card.parameters, opened.inner.device))
    config = config.model_copy(update={"train": brief})
    trainer = finetuning.assemble(
        config, settings, opened, card, Path(), Path("unused"), DistributedContext()
    )
    total, disk = whole_training(trainer, recipe, validation, True, gpus, seconds)
    cost = Cost("finetune_teacher", role, start_up + total, peak_memory_mb(), disk + card.bytes)
    return Findings([cost._replace(threads=threads)])
