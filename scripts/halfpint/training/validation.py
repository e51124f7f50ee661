"""Validate weights as users will run them: frozen, in their dtype, from text to text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

import torch

from halfpint.data.filters import Record
from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS
from halfpint.inference.engine import Dtype, Engine, Ids
from halfpint.inference.translator import build_engine
from halfpint.metrics.directions import Direction, directions_of
from halfpint.text.preprocessing import MAX_SENTENCE_TOKENS
from halfpint.training.state import ValidationScore
from halfpint.utils.memory import is_out_of_memory

BATCH_SIZE = 64  # It is halved while memory runs out.

Result = TypeVar("Result")


def validate(
    pairs: Iterable[Record],
    model: ModelFile,
    dtype: Dtype,
    device: torch.device,
    threads: int,
    tensors: Tensors,
) -> ValidationScore:
    """Score `model` with `tensors` as its weights. Both directions' scores are averaged."""
    engine = _engine(model, tensors, dtype, device, threads)
    directions = directions_of(model, pairs)
    scores = _within_memory(lambda size: [_score(way, engine, size) for way in directions])
    return ValidationScore(*map(fmean, zip(*scores, strict=True)))


def validate_denoising(
    pairs: Sequence[tuple[Ids, Ids]],
    model: ModelFile,
    device: torch.device,
    threads: int,
    tensors: Tensors,
) -> ValidationScore:
    """Return the loss of restoring these noised sentences, with `tensors` as the weights."""
    engine = _engine(model, tensors, "fp32", device, threads)
    sources, targets = zip(*pairs, strict=True)
    loss = _within_memory(lambda size: _mean_loss(sources, targets, engine, size))
    return ValidationScore(None, loss)


def _engine(
    model: ModelFile, tensors: Tensors, dtype: Dtype, device: torch.device, threads: int
) -> Engine:
    model = replace(model, tensors=model.tensors | tensors)
    return build_engine(model, dtype, "auto", threads, device=str(device))


def _within_memory(compute: Callable[[int], Result]) -> Result:
    """Call `compute` with ever smaller batch sizes, until one fits."""
    batch_size = BATCH_SIZE
    while True:
        try:
            return compute(batch_size)
        except (MemoryError, RuntimeError) as error:
            if batch_size == 1 or not is_out_of_memory(error):
                raise
        batch_size //= 2


def _score(direction: Direction, engine: Engine, batch_size: int) -> tuple[float, float]:
    """Return the BLEU and the loss."""
    bleu = direction.bleu(direction.translate(engine, batch_size))
    # The loss cannot split an overlong pair, as translating does, so it is truncated.
    # Encoding them as a batch would start a thread, which can fail when memory is short.
    vocabulary = direction.model.vocabulary
    sides = (
        [vocabulary.source_prefix + vocabulary.encode(line) for line in direction.sources],
        list(map(vocabulary.target.encode, direction.references)),
    )
    sources, targets = ([[*ids[:MAX_SENTENCE_TOKENS], EOS] for ids in side] for side in sides)
    return bleu, _mean_loss(sources, targets, engine, batch_size)


def _mean_loss(
    sources: Sequence[Ids], targets: Sequence[Ids], engine: Engine, batch_size: int
) -> float:
    log_probs = engine.log_probabilities(sources, targets, batch_size=batch_size)
    return -fmean(value for sentence in log_probs for value in sentence)
