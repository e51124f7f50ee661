"""Propose a student to train from scratch, sized to the corpus and to this machine."""

import shutil
from collections.abc import Iterator
from typing import NamedTuple

from halfpint.config import defaults
from halfpint.config.data import Languages
from halfpint.config.training import Model, Training
from halfpint.stages import train
from halfpint.utils.hardware import available_cores, requested_device

FEW_PAIRS = 20_000  # Below this, `init` advises fine-tuning or a pretrained teacher.
MIN_VOCAB_SIZE = 400
MIN_WORDS_PER_VOCAB_ENTRY = 10  # Running target words. This caps a small corpus's vocabulary.
VOCAB_SIZE_STEP = 200  # The caps on size and updates are rounded down, to look tidy in a config.
UPDATES_STEP = 100
TOKENS_PER_WORD = 1.5
MAX_TRAINING_HOURS = 24
FLOPS_PER_PARAMETER = 6  # For each token: 2 in the forward pass, and 4 in the backward pass.
CORE_FLOPS_PER_SECOND = 5e10  # Measured in training, on one core with AVX2.
CORE_SCALING_EXPONENT = 0.7  # N cores are roughly N ** 0.7 times as fast as one.
GPU_SPEEDUP_OVER_CORE = 100  # A rough guess.


class Sizing(NamedTuple):
    """A `Sizing` is the proposed model size and training length for a corpus."""

    pair_count: int
    vocab_size: int
    preset: str
    updates: int
    epochs: float
    hours: float
    machine: str

    @property
    def duration(self) -> str:
        hours = self.hours
        time = f"{hours:.0f} hours" if hours >= 1.5 else f"{max(2, round(60 * hours))} minutes"
        return f"very roughly {time} on {self.machine}"


def choose_sizing(pair_count: int, target_word_count: float) -> Sizing:
    """Return the default sizes for the corpus, reduced to fit in MAX_TRAINING_HOURS."""
    cores = min(available_cores(), train.THREADS)
    has_gpu = requested_device() != "cpu" and bool(shutil.which("nvidia-smi"))
    speedup = GPU_SPEEDUP_OVER_CORE if has_gpu else cores**CORE_SCALING_EXPONENT
    vocab_cap = _round_down(target_word_count / MIN_WORDS_PER_VOCAB_ENTRY, VOCAB_SIZE_STEP)
    vocab_size = min(defaults.vocab_size(pair_count), max(MIN_VOCAB_SIZE, vocab_cap))
    token_count = round(TOKENS_PER_WORD * target_word_count)
    # Fall back to micro if the default preset has time for less than half of its updates.
    for preset in (defaults.preset(pair_count), "micro"):
        architecture = Model().architecture(vocab_size, preset)
        recipe = defaults.training_recipe(Training(), architecture.width, token_count)
        flops_per_update = FLOPS_PER_PARAMETER * architecture.parameters * recipe.batch_tokens
        hours_per_update = flops_per_update / (CORE_FLOPS_PER_SECOND * speedup) / 3600
        max_updates = _round_down(MAX_TRAINING_HOURS / hours_per_update, UPDATES_STEP)
        updates = min(recipe.updates, max_updates)
        if updates >= recipe.updates / 2:
            break
    machine = "this machine's GPU" if has_gpu else f"{cores} core{'s' * (cores > 1)}"
    epochs = updates * recipe.batch_tokens / token_count
    hours = updates * hours_per_update
    return Sizing(pair_count, vocab_size, preset, updates, epochs, hours, machine)


def _round_down(value: float, step: int) -> int:
    return int(value) // step * step


def training_lines(languages: Languages, sizing: Sizing) -> Iterator[str]:
    """Yield all of the config that follows `data`, for a student that starts from nothing."""
    name = f"{languages.source}-{languages.target}"
    if sizing.pair_count < FEW_PAIRS:
        yield f"  # mono: {{source: [more.{languages.source}]}}"
    yield ""
    yield f"vocab: {{size: {sizing.vocab_size}}}  # Subword pieces, shared by both languages."
    yield ""
    yield "students:"
    yield "  student:"
    yield f"    model: {{preset: {sizing.preset}}}  # From small and fast: micro, tiny, base."
    yield f"    # About {sizing.epochs:,.0f} epochs: {sizing.duration}."
    yield f"    train: {{updates: {sizing.updates}}}"
    yield "    augment: true  # Also teaches it placeholders, numbers and single words."
    if sizing.pair_count < FEW_PAIRS:
        yield "    # init_from: general.safetensors  # A trained model, in place of `model`."
        yield ""
        yield "# The corpus is small. A teacher adds pairs, by translating data.mono.source."
        yield f"# teacher: {{kind: huggingface, name: Helsinki-NLP/opus-mt-{name}}}"
    else:
        yield ""
        yield "# teacher: {kind: train}  # A better student, for several times the training."
    yield "# gates: {max_bleu_loss: 0.5}  # Fail the run if int8 quantization costs more BLEU."
