"""Propose a first config, sized to the corpus and to this machine."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from halfpint.cli.init.discovery import CorpusEntry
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


def config_lines(
    languages: Languages, corpora: Sequence[CorpusEntry], sizing: Sizing, folder: Path
) -> Iterator[str]:
    """Yield the lines of a commented YAML config, to be saved in `folder`."""
    name = f"{languages.source}-{languages.target}"
    yield "# `halfpint estimate` predicts what this takes, and `halfpint run` runs it."
    yield f"name: {_yaml_scalar(name)}  # Results go to results/{name}/."
    yield f"languages: {_yaml_mapping(dict(languages))}"
    yield ""
    yield from _data_lines(corpora, sizing.pair_count, folder)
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


def _data_lines(corpora: Sequence[CorpusEntry], pair_count: int, folder: Path) -> Iterator[str]:
    """Yield the `data` section. Validation sets after the first become test sets."""
    entries: dict[str, list[str]] = {"train": [], "valid": [], "test": []}
    for corpus in corpora:
        paths = {key: _config_path(path, folder) for key, path in corpus.paths.items()}
        entries[corpus.split].append(_yaml_mapping(paths | corpus.options))
    valid = entries["valid"][:1]
    tests = entries["test"] + entries["valid"][1:]
    yield "data:"
    yield f"  train:  # About {pair_count:,} usable pairs."
    yield from (f"    - {entry}" for entry in entries["train"])
    yield from (f"  valid: {entry}" for entry in valid)
    yield from ["  test:"] if tests else []
    for number, entry in enumerate(tests, start=1):
        yield f"    test{number if len(tests) > 1 else ''}: {entry}"
    if missing := [key for key, sets in (("`valid`", valid), ("`test`", tests)) if not sets]:
        yield f"  # With no {' and no '.join(missing)}, some pairs are held out of `train`."


def _config_path(path: Path, folder: Path) -> str:
    """Return `path` relative to the config's `folder`. An absolute path outside it stays as is."""
    # Resolve symlinks, because `..` goes up from the real folder.
    resolved, folder = path.parent.resolve() / path.name, folder.resolve()
    if path.is_absolute() and not resolved.is_relative_to(folder):
        return str(path)
    relative = os.path.relpath(resolved, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def _yaml_mapping(settings: dict[str, object]) -> str:
    return "{" + ", ".join(f"{key}: {_yaml_scalar(value)}" for key, value in settings.items()) + "}"


def _yaml_scalar(value: object) -> str:
    """Return the value as JSON, which is valid YAML, or unquoted if it can only be a string."""
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if plain and plain[0].lower() not in ("no", "yes", "on", "off", "true", "false", "null"):
        return plain[0]
    return json.dumps(value, ensure_ascii=False)
