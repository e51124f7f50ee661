"""Provide what many tests share: the command, generated text, and small random models."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from halfpint.data import grammar
from halfpint.data.vocabulary import learn_vocabulary
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import ModelFile
from halfpint.formats.shortlist import Shortlist

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
BIN = Path(sys.executable).parent
DTYPES = ["fp32", "bf16", "int8"]
DECODERS = ["ssru", "attention"]


def environment(**overrides):
    """Return the environment for a subprocess, without the developer's halfpint settings."""
    # PYTHONUNBUFFERED would hide output that a user only sees when a job ends.
    base = {k: v for k, v in os.environ.items() if not k.startswith(("HALFPINT", "PYTHONUNBUF"))}
    # Tests run in parallel, and PyTorch's threads would spin on each other's cores.
    return base | {"HALFPINT_DEVICE": "cpu", "OMP_WAIT_POLICY": "PASSIVE"} | overrides


def halfpint(*arguments, stdin="", cwd=None, **variables):
    """Run the installed command, and return the finished process with its output decoded."""
    result = subprocess.run(
        [BIN / "halfpint", *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        cwd=cwd,
        env=environment(**variables),
        check=False,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def assert_one_clear_line(result, *words):
    """Assert that the command failed with one line on stderr, which contains all `words`."""
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def pairs(count):
    """Return up to `count` distinct sentence pairs from the demo's grammar."""
    return list(dict.fromkeys(grammar.generate(2 * count)))[:count]


def sentences(count):
    return [source for source, _ in pairs(count)]


def write_corpus(folder, name, corpus):
    """Write a file for each side of the corpus, and return the config entry that names them."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {"source": folder / f"{name}.en", "target": folder / f"{name}.de"}
    for side, path in enumerate(files.values()):
        path.write_bytes("".join(f"{pair[side]}\n" for pair in corpus).encode())
    return {side: str(path) for side, path in files.items()}


@cache
def vocabulary():
    return learn_vocabulary([side for pair in pairs(300) for side in pair], 400)


def random_model(decoder="ssru", *, width=32, heads=2, feed_forward=48, favour=None, **options):
    """Return an fp32 model whose tensors are all random. `favour` maps pieces to output biases."""
    architecture = Architecture(
        len(vocabulary()), width, heads, feed_forward, 2, 2, decoder, **options
    )
    random = np.random.default_rng(0)
    tensors = {}
    for name, shape in architecture.shapes().items():
        deviation = shape[1] ** -0.5 if len(shape) == 2 else 0.1
        mean = 1.0 if name.endswith("norm.weight") else 0.0
        tensors[name] = random.normal(mean, deviation, shape).astype(np.float32)
    ids = {vocabulary().piece(index): index for index in range(architecture.vocab_size)}
    for piece, bias in (favour or {}).items():
        tensors["embedding.bias"][ids[piece]] = bias
    return ModelFile("fp32", architecture, vocabulary(), "en", "de", tensors)


def random_dag(upsample=3, **keys):
    return random_model("attention", type="dag", upsample=upsample, **keys)


def sparser(model, by=1.5):
    """Lower the feed-forward biases, so that most ReLU outputs are zero, as after training."""
    lowered = {name: bias - by for name, bias in model.tensors.items() if "expand.bias" in name}
    return replace(model, tensors=model.tensors | lowered)


def random_shortlist(entries=1500, first=10):
    sources, targets = np.random.default_rng(0).integers(0, len(vocabulary()), (2, entries))
    return Shortlist.from_pairs(sources, targets, len(vocabulary()), first)


def random_ids(count, seed=0, longest=20):
    """Return `count` sequences of fewer than `longest` random token ids, each followed by EOS."""
    random = np.random.default_rng(seed)
    lengths = random.integers(0, longest, count)
    return [[*random.integers(2, len(vocabulary()), length).tolist(), 0] for length in lengths]
