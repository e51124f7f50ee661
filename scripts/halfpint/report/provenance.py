"""Collect facts about a run: job times, training curves, vocabulary coverage and versions."""

import io
import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from halfpint import __version__
from halfpint.formats import layout
from halfpint.formats.curves import Point, read_points
from halfpint.formats.vocabulary import Vocabulary

LIBRARIES = "torch numpy sentencepiece sentencex sacrebleu snakemake transformers"
MAX_MISSING_CHARACTERS = 12


@dataclass
class RuleTime:
    """This is the total running time of one Snakemake rule's jobs."""

    job_count: int = 0
    seconds: float = 0
    is_partial: bool = False  # A job resumed, or its time is unknown.

    def add(self, seconds: float, *, is_partial: bool) -> None:
        self.job_count += 1
        self.seconds += seconds
        self.is_partial |= is_partial or not seconds


class Coverage(NamedTuple):
    """These statistics say how well a vocabulary fits a text."""

    tokens_per_line: float
    fallback_share: float  # The fraction of tokens that are byte fallbacks or unknown.
    missing_characters: list[str]  # The most frequent characters that need such tokens.


def read_curves(checkpoints: Sequence[Path], folder: Path) -> Iterator[tuple[str, list[Point]]]:
    """Yield the name and the logged metrics of each training that has any."""
    for metrics in map(layout.metrics, checkpoints):
        if points := read_points(folder / metrics):
            yield ", ".join(metrics.parts[1:]), points


def coverage(lines: Sequence[str], vocabulary: Vocabulary) -> Coverage:
    tokens = [token for line in vocabulary.encode_batch(list(lines)) for token in line]
    text = "".join(lines)
    characters = sorted(set(text) - {" "})
    missing = [char for char in characters if not vocabulary.all_known(vocabulary.encode(char))]
    return Coverage(
        len(tokens) / len(lines),
        sum(not vocabulary.all_known([token]) for token in tokens) / max(1, len(tokens)),
        sorted(missing, key=text.count, reverse=True)[:MAX_MISSING_CHARACTERS],
    )


def software_versions() -> dict[str, str]:
    versions = {"halfpint": __version__, "Python": platform.python_version()}
    for library in LIBRARIES.split():
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


def to_yaml(config: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000  # Long paths and commands stay on one line.
    yaml.dump(config, text)
    return text.getvalue()
