"""Compare students of either family: BLEU, repeated words, bytes, throughput and latency.

example:
  python benchmarks/dag.py test.en test.de ssru.int8.safetensors dag.int8.safetensors

A DAG gets a row for each of its searches. The systems take turns, on one thread and on all, and a
ratio compares a system with the first in the same round.
"""

from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import available_cores, cpu_name

SEARCHES = {"transformer": {"greedy": 1}, "dag": {"lookahead": 1, "joint Viterbi": 2}}
LATENCY_LINES = 100  # So many of the shortest lines, and of the longest.


class System(NamedTuple):
    name: str
    translator: Translator
    beam: int

    def translate(self, lines: list[str]) -> list[str]:
        return self.translator.translate(lines, beam=self.beam)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    sources, references = (list(read_lines(path)) for path in (args.source, args.reference))
    print(f"{cpu_name()}. {repeated_words(references):.2%} of the references' words are repeats.")
    print_heading("system", "bytes", "BLEU", "chrF", "repeated words")
    for system in load_systems(args.models, 1):
        lines, translator = system.translate(sources), system.translator
        scores = Scorer(references, translator.model.target_language).scores(lines)
        size = f"{translator.path.stat().st_size:,}"
        print_row(system.name, size, scores["bleu"], scores["chrf"], f"{repeated_words(lines):.2%}")
    for threads in sorted({1, available_cores()}):
        compare_speed(load_systems(args.models, threads), sources, args.rounds)


def load_systems(models: list[Path], threads: int) -> list[System]:
    translators = [Translator(path, engine="native", threads=threads) for path in models]
    return [
        System(f"{translator.path.parent.name}, {search}", translator, beam)
        for translator in translators
        for search, beam in SEARCHES[translator.model.architecture.type].items()
    ]


def repeated_words(lines: list[str]) -> float:
    """Return the share of the words that equal the word before them."""
    repeats = sum(a == b for line in lines for a, b in pairwise(line.lower().split()))
    return repeats / sum(len(line.split()) for line in lines)


def compare_speed(systems: list[System], sources: list[str], rounds: int) -> None:
    by_length = sorted(sources, key=lambda line: len(line.split()))
    groups = by_length[:LATENCY_LINES], by_length[-LATENCY_LINES:]
    words = sum(len(line.split()) for line in sources)

    def measure(system: System) -> list[float]:
        """Return the words a second, and then each group's p50 and p95 in milliseconds."""
        figures = [words / time_call(system.translate, sources)]
        for lines in groups:
            seconds = map(partial(time_call, system.translate), ([line] for line in lines))
            figures += [*1_000 * np.percentile(list(seconds), [50, 95])]
        return figures

    figures = np.array([list(map(measure, systems)) for _ in range(rounds)])
    lengths = [f"{fmean(len(line.split()) for line in lines):.0f} words" for lines in groups]
    latency = [f"{n}: {cell}" for n in lengths for cell in ("p50, p95 ms", "p50 / the first's")]
    print_heading("threads", "system", "words/s", "/ the first's", *latency)
    for index, system in enumerate(systems):
        own, ratios = figures[:, index].T, (figures[:, index] / figures[:, 0]).T
        cells = [f"{median(own[0]):,.0f}", median_and_range(ratios[0])]
        for p50 in (1, 3):
            percentiles = ", ".join(f"{median(values):.2f}" for values in own[p50 : p50 + 2])
            cells += [percentiles, median_and_range(ratios[p50])]
        print_row(system.translator.threads, system.name, *cells)


if __name__ == "__main__":
    main()
