"""What the run left of itself: its jobs' times, its trainings' curves, and its software."""

import io
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from halfpint import __version__
from halfpint.formats import layout
from halfpint.formats.vocabulary import Vocabulary
from halfpint.utils.files import read_json, read_json_lines

LIBRARIES = (
    "torch",
    "numpy",
    "sentencepiece",
    "sentencex",
    "sacrebleu",
    "snakemake",
    "transformers",
)
LATER_RULES = ("write_page", "check_gates")


class StageTime(NamedTuple):
    jobs: int = 0
    seconds: float = 0
    is_partial: bool = False  # A job resumed, or its log has no time.


class Spelling(NamedTuple):
    pieces_a_line: float
    byte_share: float  # Of the pieces, that are bytes or unknown.
    commonest: list[str]  # Of the characters that need them.


def stage_times(folder: Path) -> dict[str, StageTime]:
    times: dict[str, StageTime] = {}
    listing = folder / layout.JOBS
    for log, rule in read_json(listing).items() if listing.exists() else ():
        text = (folder / log).read_text("utf-8", "replace") if (folder / log).exists() else ""
        took, so_far = (
            re.findall(r"^took ([\d.]+) s$", text, re.MULTILINE),
            times.get(rule, StageTime()),
        )
        partial = not took or "resumed from" in text or "from the checkpoint" in text
        seconds = so_far.seconds + float(took[-1] if took else 0)
        times[rule] = StageTime(so_far.jobs + 1, seconds, so_far.is_partial or partial)
    return {rule: own for rule, own in times.items() if rule not in LATER_RULES}


def curves(trainings: Sequence[Path], folder: Path) -> Iterator[tuple[str, list[dict[str, float]]]]:
    for metrics in map(layout.metrics, trainings):
        if points := read_json_lines(folder / metrics / layout.CURVES):
            yield ", ".join(metrics.parts[1:]), points


def spelling(lines: Sequence[str], vocabulary: Vocabulary) -> Spelling:
    ids = [piece for line in vocabulary.encode_all(list(lines)) for piece in line]
    text = "".join(lines)
    rare = [
        own for own in sorted(set(text) - {" "}) if not vocabulary.spells(vocabulary.encode(own))
    ]
    return Spelling(
        len(ids) / len(lines),
        sum(not vocabulary.spells([piece]) for piece in ids) / max(1, len(ids)),
        sorted(rare, key=text.count, reverse=True)[:12],
    )


def versions() -> dict[str, str]:
    found = {"halfpint": __version__, "Python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def as_yaml(config: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000
    yaml.dump(config, text)
    return text.getvalue()
