"""Damage model files in seeded ways, most of which the checksum does not reveal."""

import json
from dataclasses import replace
from random import Random

import numpy as np

from halfpint.formats import model_file
from helpers import random_dag, random_model, random_shortlist

ODD_VALUES = [0, 1, -1, 3, 7, 65_536, 2**31, 2**64, 1.5, None, True, "", "int4", "ssru", [], {}]
ODD_FLOATS = [0, 1e-45, -1e-38, 1e20, 3e38, -3e38, np.inf, np.nan]


def mutate_header(random, header, tensors):
    section = random.choice([header, header["architecture"], header["languages"]])
    key = random.choice(sorted(section))
    if random.random() < 0.1:
        del section[key]
    else:
        section[key] = random.choice(ODD_VALUES)


def mutate_values(random, header, tensors):
    special_names = [
        name for name in sorted(tensors) if name.startswith(("vocabulary", "shortlist"))
    ]
    name = random.choice(special_names if random.random() < 0.4 else sorted(tensors))
    values = tensors[name] = tensors[name].copy()
    if values.dtype == np.float32 and random.random() < 0.7:
        values.flat[:: random.choice([1, 3, 1000])] = random.choice(ODD_FLOATS)
    else:
        for _ in range(random.choice([1, 1, 20])):
            values.view(np.uint8).flat[random.randrange(values.nbytes)] = random.randrange(256)


def mutate_layout(random, header, tensors):
    name = random.choice(sorted(tensors))
    tensor = tensors.pop(name)
    variants = [
        tensor[:-1],
        tensor[:0],
        tensor.T,
        tensor[None],
        tensor.ravel()[0],
        tensor.view(np.int8),
        tensor.repeat(2),
    ]
    if random.random() < 0.9:
        tensors[name] = random.choice(variants)


def mutate_bytes(random, path):
    content = bytearray(path.read_bytes())
    header_end = 8 + int.from_bytes(content[:8], "little")
    content[random.randrange(random.choice([8, header_end]))] = random.choice(b"0189-\x00\xff")
    path.write_bytes(content[: random.choice([None, None, random.randrange(len(content))])])


def write_mutated(kind, folder, count):
    """Yield `count` damaged files of a kind of model, each with the generator that damaged it."""
    model = random_model("ssru" if kind == "int8" else "attention", width=6, feed_forward=5)
    model = random_dag(width=6, feed_forward=5) if kind == "dag" else model
    model = replace(model, shortlist=random_shortlist(300))
    (model if kind in ("fp32", "dag") else model.binarized(int(kind[-1]))).save(
        path := folder / "model"
    )
    valid_header, valid_tensors = model_file.FORMAT.read(path)
    for seed in range(count):
        random = Random(f"{kind} {seed}")
        header, tensors = json.loads(json.dumps(valid_header)), dict(valid_tensors)
        mutation = random.choice([mutate_header, mutate_values, mutate_values, mutate_layout, None])
        if mutation:
            mutation(random, header, tensors)
        model_file.FORMAT.write(path, header, tensors)  # With a valid checksum, to get past it.
        if not mutation:
            mutate_bytes(random, path)
        yield path, random
