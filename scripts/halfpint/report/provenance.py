"""Collect facts about a run: job times, training curves, vocabulary coverage and versions."""

import io
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from halfpint import __version__
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.files import read_json, read_json_lines

LIBRARIES = "torch numpy sentencepiece sentencex sacrebleu snakemake transformers"
UNFINISHED_RULES = ("write_page", "check_gates")  # They end after the page is written.
MAX_MISSING_CHARACTERS = 12


@dataclass
class RuleTime:
    """This is the total running time of one Snakemake rule's jobs."""

    job_count: int = 0
    seconds: float = 0
    is_partial: bool = False  # A job resumed, or its log has no time.


class Coverage(NamedTuple):
    """These statistics say how well a vocabulary fits a text."""

    tokens_per_line: float
    fallback_share: float  # The fraction of tokens that are byte fallbacks or unknown.
    missing_characters: list[str]  # The most frequent characters that need such tokens.


def read_rule_times(folder: Path) -> dict[str, RuleTime]:
    """Return each rule's total time, parsed from the logs of its jobs."""
    times: dict[str, RuleTime] = {}
    rule_of_log = read_json(folder / layout.JOBS) if (folder / layout.JOBS).exists() else {}
    for log, rule in rule_of_log.items():
        text = (folder / log).read_text("utf-8", "replace") if (folder / log).exists() else ""
        durations = re.findall(r"^took ([\d.]+) s$", text, re.MULTILINE)
        total = times.setdefault(rule, RuleTime())
        total.job_count += 1
        total.seconds += float(durations[-1] if durations else 0)
        total.is_partial |= not durations or "resumed from" in text or "from the checkpoint" in text
    return {rule: total for rule, total in times.items() if rule not in UNFINISHED_RULES}


def read_curves(checkpoints: Sequence[Path], folder: Path) -> Iterator[tuple[str, list[Any]]]:
    """Yield the name and the logged metrics of each training that has any."""
    for metrics in map(layout.metrics, checkpoints):
        if points := read_json_lines(folder / metrics / layout.CURVES):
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
