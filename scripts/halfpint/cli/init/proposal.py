"""A first config, sized to the corpus and to this machine."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from halfpint.cli.init.grouping import Corpus
from halfpint.config import defaults
from halfpint.config.data import Languages
from halfpint.config.training import Model, Training
from halfpint.utils.hardware import available_cores, requested_device

FEW_PAIRS = 20_000
SMALLEST_VOCABULARY, WORDS_A_PIECE = 400, 10
PIECES_A_WORD = 1.5
MAX_HOURS = 24
# Of training. The first was measured on one core with AVX2; the others are rough.
OPERATIONS_PER_SECOND, THREAD_SCALING, GPU_CORES = 5e10, 0.7, 100
TRAINING_THREADS = 8

REMEDY = (
    "Go on from a model that has seen more (`init_from`), or have a Hugging Face teacher "
    "translate more text for the student (`teacher` and `data.mono`). The config shows both."
)


class Sizing(NamedTuple):
    vocab_size: int
    preset: str
    updates: int
    epochs: float
    hours: float
    machine: str


def size_up(pairs: int, target_words: float) -> Sizing:
    cores = min(available_cores(), TRAINING_THREADS)
    gpu = requested_device() != "cpu" and shutil.which("nvidia-smi")
    speed = OPERATIONS_PER_SECOND * (GPU_CORES if gpu else cores**THREAD_SCALING)
    fillable = max(SMALLEST_VOCABULARY, int(target_words / WORDS_A_PIECE) // 200 * 200)
    vocab_size, tokens = (
        min(defaults.vocab_size(pairs), fillable),
        round(PIECES_A_WORD * target_words),
    )
    for preset in (
        defaults.preset(pairs),
        "micro",
    ):  # The smaller, if the other would take too long.
        shape = Model().architecture(vocab_size, preset)
        recipe = defaults.training_recipe(Training(), shape.width, tokens)
        hours_each = 6 * shape.parameters * recipe.batch_tokens / speed / 3600
        updates = min(recipe.updates, int(MAX_HOURS / hours_each) // 100 * 100)
        if 2 * updates >= recipe.updates:
            break
    machine = "this machine's GPU" if gpu else f"{cores} core{'s' * (cores > 1)}"
    epochs = updates * recipe.batch_tokens / tokens
    return Sizing(vocab_size, preset, updates, epochs, updates * hours_each, machine)


@dataclass(frozen=True)
class Proposal:
    languages: Languages
    corpora: Sequence[Corpus]
    pairs: int
    sizing: Sizing
    folder: Path  # Of the config.

    @property
    def duration(self) -> str:
        hours = self.sizing.hours
        time = f"{hours:.0f} hours" if hours >= 1.5 else f"{max(2, round(60 * hours))} minutes"
        return f"very roughly {time} on {self.sizing.machine}"

    def lines(self) -> Iterator[str]:
        source, target, sizing = self.languages.source, self.languages.target, self.sizing
        name = f"{source}-{target}"
        yield "# `halfpint estimate` predicts what this takes, and `halfpint run` runs it."
        yield f"name: {_scalar(name)}  # Results go to results/{name}/."
        yield f"languages: {{source: {_scalar(source)}, target: {_scalar(target)}}}"
        yield ""
        yield from self._data()
        yield ""
        yield f"vocab: {{size: {sizing.vocab_size}}}  # Word pieces, for both languages together."
        yield ""
        yield "students:"
        yield "  student:"
        yield f"    model: {{preset: {sizing.preset}}}  # From small and fast: micro, tiny, base."
        yield f"    # About {sizing.epochs:,.0f} passes over the data: {self.duration}."
        yield f"    train: {{updates: {sizing.updates}}}"
        yield "    augment: true  # Also teaches it placeholders, numbers and single words."
        if self.pairs < FEW_PAIRS:
            yield "    # init_from: general.safetensors  # A trained model, in place of `model`."
            yield ""
            yield "# Few pairs teach little. A teacher adds more, by translating data.mono.source."
            yield f"# teacher: {{kind: huggingface, name: Helsinki-NLP/opus-mt-{name}}}"
        else:
            yield ""
            yield "# teacher: {kind: train}  # A better student, for several times the training."
        yield "# gates: {max_bleu_loss: 0.5}  # Fail the run if 8 bits cost more."

    def _data(self) -> Iterator[str]:
        train, valid, tests = (
            [corpus for corpus in self.corpora if corpus.use == use]
            for use in ("train", "valid", "test")
        )
        tests += valid[1:]
        yield "data:"
        yield f"  train:  # About {self.pairs:,} usable pairs."
        yield from (f"    - {self._entry(corpus)}" for corpus in train)
        yield from (f"  valid: {self._entry(corpus)}" for corpus in valid[:1])
        yield from ["  test:"] if tests else []
        for number, corpus in enumerate(tests, start=1):
            yield f"    test{number if len(tests) > 1 else ''}: {self._entry(corpus)}"
        if missing := [key for key, own in (("`valid`", valid), ("`test`", tests)) if not own]:
            yield f"  # With no {' and no '.join(missing)}, some pairs are held out of `train`."
        if self.pairs < FEW_PAIRS:
            yield f"  # mono: {{source: [more.{self.languages.source}]}}"

    def _entry(self, corpus: Corpus) -> str:
        paths = {key: self._from_here(path) for key, path in corpus.paths.items()}
        settings = (f"{key}: {_scalar(value)}" for key, value in (paths | corpus.options).items())
        return f"{{{', '.join(settings)}}}"

    def _from_here(self, path: Path) -> str:
        # `..` leaves the real folder, not a link to it.
        whole, folder = path.parent.resolve() / path.name, self.folder.resolve()
        if path.is_absolute() and not whole.is_relative_to(folder):
            return str(path)
        relative = os.path.relpath(whole, folder)
        return f"./{relative}" if relative.startswith("~") else relative


def _scalar(value: object) -> str:
    """JSON is YAML too. Quotes are left out where no YAML could read anything but text."""
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if plain and plain[0].lower() not in ("no", "yes", "on", "off", "true", "false", "null"):
        return plain[0]
    return json.dumps(value, ensure_ascii=False)
