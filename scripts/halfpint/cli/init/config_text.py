"""Write the start of a first config as commented YAML: its name, its languages and its data."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from halfpint.cli.init.discovery import MONOLINGUAL_SPLITS, CorpusEntry, Split
from halfpint.config.data import Languages


def opening_lines(
    languages: Languages, corpora: Sequence[CorpusEntry], counts: Mapping[Split, int], folder: Path
) -> Iterator[str]:
    """Yield a config's lines up to the end of `data`. It is to be saved in `folder`."""
    name = f"{languages.source}-{languages.target}"
    yield "# `halfpint estimate` predicts what this takes, and `halfpint run` runs it."
    yield f"name: {yaml_scalar(name)}  # Results go to results/{name}/."
    yield f"languages: {yaml_mapping(dict(languages))}"
    yield ""
    yield from _data_lines(corpora, counts, folder)


def _data_lines(
    corpora: Sequence[CorpusEntry], counts: Mapping[Split, int], folder: Path
) -> Iterator[str]:
    """Yield the `data` section. Validation sets after the first become test sets."""
    entries: dict[str, list[str]] = {split: [] for split in get_args(Split)}
    for corpus in corpora:
        paths = {key: config_path(path, folder) for key, path in corpus.paths.items()}
        keys = paths | corpus.options
        is_bare = keys.keys() == {"path"}
        entries[corpus.split].append(yaml_scalar(keys["path"]) if is_bare else yaml_mapping(keys))
    valid = entries["valid"][:1]
    tests = entries["test"] + entries["valid"][1:]
    yield "data:"
    if entries["train"]:
        yield f"  train:  # About {counts['train']:,} usable pairs."
        yield from (f"    - {entry}" for entry in entries["train"])
    texts = {side: split for side, split in MONOLINGUAL_SPLITS.items() if entries[split]}
    yield from ["  mono:"] if texts else []
    for side, split in texts.items():
        yield f"    {side}:  # About {counts[split]:,} usable lines."
        yield from (f"      - {entry}" for entry in entries[split])
    yield from (f"  valid: {entry}" for entry in valid)
    yield from ["  test:"] if tests else []
    for number, entry in enumerate(tests, start=1):
        yield f"    test{number if len(tests) > 1 else ''}: {entry}"
    if missing := [key for key, sets in (("`valid`", valid), ("`test`", tests)) if not sets]:
        held_out = "pairs are held out of `train`" if entries["train"] else "lines are held out"
        yield f"  # With no {' and no '.join(missing)}, some {held_out}."
        if not entries["train"]:
            yield "  # Scores on those measure agreement with the parent, not quality."


def config_path(path: Path, folder: Path) -> str:
    """Return `path` relative to the config's `folder`. An absolute path outside it stays as is."""
    # Resolve symlinks, because `..` goes up from the real folder.
    resolved, folder = path.parent.resolve() / path.name, folder.resolve()
    if path.is_absolute() and not resolved.is_relative_to(folder):
        return str(path)
    relative = os.path.relpath(resolved, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def yaml_mapping(settings: dict[str, object]) -> str:
    return "{" + ", ".join(f"{key}: {yaml_scalar(value)}" for key, value in settings.items()) + "}"


def yaml_scalar(value: object) -> str:
    """Return the value as JSON, which is valid YAML, or unquoted if it can only be a string."""
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if plain and plain[0].lower() not in ("no", "yes", "on", "off", "true", "false", "null"):
        return plain[0]
    return json.dumps(value, ensure_ascii=False)
