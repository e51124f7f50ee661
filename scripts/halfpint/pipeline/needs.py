"""The memory and time that each job asks a cluster for: generous, and growing with its work."""

import math
from collections.abc import Mapping
from typing import NamedTuple, cast

from halfpint.data.vocabulary import MAX_RUNNING_CHARACTERS
from halfpint.formats.layout import Role
from halfpint.pipeline.volume import text_bytes
from halfpint.pipeline.workload import (
    DEALING_BYTES,
    SIFTING_BYTES,
    STUDENT_STAGES,
    TEACHER_ROLES,
    Workload,
)

BASE_BYTES, TORCH_BYTES = 1e9, 3e9
BASE_MINUTES = 15
MAX_MINUTES = 24 * 60  # Many partitions allow no more. Trainings and shards go on in a new job.
# A slow core, so that a fast one finishes well in time.
OPERATIONS_PER_SECOND = 1e10
TEXT_BYTES_PER_SECOND = 2e6
COMPARISONS_PER_SECOND = 5e6
LANGUAGE_FILTER_SLOWDOWN = 20
GPU_CORES = 200  # What one is worth.
PRETRAINED_PARAMETERS = 600_000_000  # Assumed of a teacher that is no halfpint model.
SHORT_LINE_BYTES = 50


class Need(NamedTuple):
    bytes: float
    seconds: float = 0

    def megabytes(self, attempt: int) -> int:
        """A job that the kernel killed for its memory cannot say so, so each retry gets more."""
        return math.ceil(self.bytes / 1e6) * attempt

    def minutes(self, attempt: int) -> int:
        return min(math.ceil(BASE_MINUTES + self.seconds / 60) * attempt, MAX_MINUTES)


class Means(NamedTuple):
    threads: int
    gpus: int = 0
    processes: int = 1  # On each node.

    def seconds(self, operations: float) -> float:
        return operations / OPERATIONS_PER_SECOND / (GPU_CORES * self.gpus or self.threads)


def need(work: Workload, rule: str, wildcards: Mapping[str, str], means: Means) -> Need:
    student = wildcards.get("student", "")
    if rule in STUDENT_STAGES or rule in TEACHER_ROLES:
        return _training(work, rule, student, means)
    if rule.endswith("_teacher") or rule == "translate_shard":
        return _teaching(work, rule, cast(Role, wildcards.get("role", "teacher")), means)
    if student and rule != "mix_corpus":
        return _delivery(work, rule, student, means)
    return _data(work, rule, wildcards)


def _data(work: Workload, rule: str, wildcards: Mapping[str, str]) -> Need:
    # The files' size, as cleaning's counts may be of the data before a change.
    data, shards = work.plan.config.data, work.plan.shards
    size = text_bytes(data)
    once = size / TEXT_BYTES_PER_SECOND
    screening = once * (LANGUAGE_FILTER_SLOWDOWN if data.clean.language_filter else 1) / shards
    weighting = work.volume.weighted_pairs / work.volume.pairs
    match rule:
        case "split_corpus" | "merge_shards":
            return Need(BASE_BYTES, once)
        case "clean_shard":
            return Need(BASE_BYTES, screening)
        case "clean_corpus":
            hashes = SIFTING_BYTES * size / SHORT_LINE_BYTES
            return Need(BASE_BYTES + hashes, once + (screening if shards == 1 else 0))
        case "learn_vocab":
            sample = min(size, work.plan.config.vocab.sample_lines * 200)
            memory = 2 * sample + 30 * min(sample, MAX_RUNNING_CHARACTERS)
            return Need(BASE_BYTES + memory, once + 10 * sample / TEXT_BYTES_PER_SECOND)
        case "encode_shard" | "encode_corpus":
            lengths = 30 * work.volume.weighted_pairs if rule == "encode_corpus" else 0
            return Need(BASE_BYTES + lengths, once * weighting / shards)
        case "look_up_tests":
            lines = work.volume.test_lines * len(data.test_names)
            return Need(BASE_BYTES, 2 * once + lines * work.volume.pairs / COMPARISONS_PER_SECOND)
        case "mix_corpus":
            pairs, copies = work.mix(wildcards["student"], wildcards["stage"])
            return Need(
                2 * BASE_BYTES + 2 * pairs * copies, 2 * once * pairs * copies / work.volume.pairs
            )
    return Need(BASE_BYTES)


def _training(work: Workload, rule: str, student: str, means: Means) -> Need:
    course = work.course(rule, student)
    recipe, parameters = course.recipe, course.shape.parameters
    activations = course.activation_bytes(min(recipe.micro_batch_tokens, 2 * recipe.batch_tokens))
    each = TORCH_BYTES + 60 * parameters + DEALING_BYTES * course.pairs + activations
    operations = 6 * parameters * recipe.updates * recipe.batch_tokens
    return Need(each * means.processes, means.seconds(operations))


def _teaching(work: Workload, rule: str, role: Role, means: Means) -> Need:
    shape, config = work.teacher_shape(role), work.plan.config
    parameters = shape.parameters if shape else PRETRAINED_PARAMETERS
    if rule == "finetune_teacher":
        operations = 12 * parameters * work.volume.weighted_pairs * work.volume.tokens
        return Need((TORCH_BYTES + 40 * parameters) * means.processes, means.seconds(operations))
    lines = {
        "translate_shard": work.lines_to_translate(role) / config.distill.shards,
        "test_teacher": work.volume.test_lines,
        "time_teacher": 4_000 if shape else 128,
    }.get(rule, 0)
    operations = 2 * parameters * config.beam(role) * lines * work.volume.tokens
    return Need(TORCH_BYTES + 15 * parameters + 100 * lines, means.seconds(operations))


def _delivery(work: Workload, rule: str, student: str, means: Means) -> Need:
    course = work.course("train_student", student)
    parameters, lines = course.shape.parameters, 4 * max(work.volume.test_lines, 1_000)
    operations = 2 * parameters * work.plan.config.evaluate.beam * lines * work.volume.tokens
    lexicon = 2e9 + 30 * course.pairs if rule.startswith("shortlist") else 0
    return Need(2 * BASE_BYTES + 30 * parameters + lexicon, means.seconds(operations))
