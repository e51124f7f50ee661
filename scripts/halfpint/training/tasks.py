"""Give a training its data and its validation: for translation, or for denoising."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from halfpint.config import defaults
from halfpint.config.training import TrainSettings
from halfpint.data.dataset import Corpus, EncodedCorpus, EncodedText
from halfpint.data.denoising import SIDES, DenoisingCorpus, LanguageText, validation_lines
from halfpint.data.noise import TextInfilling, starts_word
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.engine import Dtype, Ids
from halfpint.text.preprocessing import MAX_SENTENCE_TOKENS
from halfpint.training.state import ValidationScore
from halfpint.training.validation import validate, validate_denoising
from halfpint.utils.files import read_json, read_tsv, sha256_of
from halfpint.utils.logging import warn

# With byte fallback no text is <unk>, so it is a spare piece that every vocabulary has.
MASK = UNKNOWN


class Task(NamedTuple):
    corpus: Corpus
    epoch_tokens: int  # The target tokens in one copy of the data.
    validator: Callable[[Tensors], ValidationScore]
    fingerprint: dict[str, object]  # What else decides the result, besides the data's files.
    alignment: Corpus | None = None  # The corpus's alignment groups, under guided alignment.


def translation_task(
    settings: TrainSettings,
    model: ModelFile,
    folder: Path,
    data: Path,
    device: torch.device,
    threads: int,
) -> Task:
    """Return the task of translating the pairs in `data`. `folder` is the run's."""
    reverse = settings.role == "back_translation"
    corpus = EncodedCorpus.open(data, reverse=reverse)
    mix = read_json(data / layout.MIX) if (data / layout.MIX).exists() else {}
    pairs = list(read_tsv(folder / layout.VALID_PAIRS, reverse=reverse))
    dtype: Dtype = "int8" if settings.finetune else "fp32"
    validator = partial(validate, pairs, model, dtype, device, threads)
    task = Task(corpus, corpus.target_tokens // mix.get("copies", 1), validator, {})
    if not settings.guided_alignment:
        return task
    alignment, checksum = corpus.alignment(data), sha256_of(data / layout.ALIGNMENT)
    return task._replace(alignment=alignment, fingerprint={"the word alignment": checksum})


def denoising_task(
    settings: TrainSettings,
    model: ModelFile,
    folder: Path,
    data: Path,
    device: torch.device,
    threads: int,
) -> Task:
    """Return the task of restoring the text in `data`. The validation set's noise is fixed."""
    pretrain, vocabulary = settings.pretrain, model.vocabulary
    assert pretrain
    word_starts = list(map(starts_word, vocabulary.pieces()))
    mask_ratio = pretrain.mask_ratio or defaults.MASK_RATIO
    span_length = pretrain.span_length or defaults.SPAN_LENGTH
    distance = pretrain.shuffle_distance
    distance = defaults.SHUFFLE_DISTANCE if distance is None else distance
    noise = TextInfilling(word_starts, MASK, mask_ratio, span_length, shuffle_distance=distance)
    line_counts = read_json(data / layout.LINE_COUNTS)
    languages = [LanguageText(line_counts[side], [], [EOS]) for side in SIDES]
    corpus = DenoisingCorpus(EncodedText.open(data), languages, noise, pretrain.temperature)

    lines = [line for side in SIDES for line in validation_lines(folder, side)]
    text = EncodedText.of(ids[:MAX_SENTENCE_TOKENS] for ids in vocabulary.encode_batch(lines))
    held_out = DenoisingCorpus(text, [LanguageText(len(lines), [], [EOS])], noise)
    pairs = list(held_out.noised(range(len(lines)), seed=0))
    if upsample := model.architecture.upsample:
        _warn_of_short_graphs(pairs, upsample)
    validator = partial(validate_denoising, pairs, model, device, threads)
    fingerprint = {
        "mask_ratio": mask_ratio,
        "span_length": span_length,
        "shuffle_distance": distance,
        "temperature": pretrain.temperature,
        "the languages' lines": line_counts,
    }
    return Task(corpus, corpus.target_tokens, validator, fingerprint)


def _warn_of_short_graphs(pairs: list[tuple[Ids, Ids]], upsample: int) -> None:
    """Count on a sample the lines that noise shortens too much, as each update has other noise."""
    if count := sum(len(target) - 1 > upsample * len(source) for source, target in pairs):
        warn(
            f"with noise, {count:,} of {len(pairs):,} validation lines are longer than their "
            "graphs. Such lines teach nothing. Raise model.upsample, or lower pretrain.mask_ratio."
        )
