"""Compare the native engine's throughput and latency with those of other engines.

example:
  python benchmarks/speed.py test.en model.int8.safetensors --reference test.de

Each engine that can run the model gets the same weights, one core and its fastest batch size, from
text to text. They take turns, and a ratio compares figures of the same round. Needs `make peers`
and `make library`.
"""

import argparse
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

import arithmetic
import numpy as np
from common import make_parser, median_and_range, print_heading, print_row
from systems import LIBRARY, NATIVE, System, Timing, candidates

from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_normalized
from halfpint.formats.model_file import ModelFile
from halfpint.inference.native import choose_kernel
from halfpint.metrics.scoring import Scorer
from halfpint.utils.hardware import cpu_name
from halfpint.utils.iterables import batched

CALIBRATION_LINES = 500
PEERS = ("PyTorch", "Bergamot", "slimt", "fxtranslate", "CTranslate2")


def join_lines(lines: list[str], count: int) -> list[str]:
    return [" ".join(group) for group in batched(lines, count)]


def fastest_settings(systems: list[System], lines: list[str]) -> list[System]:
    """Time every candidate once, and return the fastest settings of each engine."""
    timed = []
    for system in systems:
        try:
            timed.append((system.time(lines, latency_lines=0).seconds, system))
        except CalledProcessError as error:
            print(f"{system.name} cannot run this model: it ended with status {error.returncode}.")
    ranked = [system for _, system in sorted(timed, key=lambda pair: pair[0])]
    names = dict.fromkeys(system.name for _, system in timed)
    return [next(system for system in ranked if system.name == name) for name in names]


def compare(
    model: ModelFile,
    systems: list[System],
    lines: list[str],
    references: list[str] | None,
    args: argparse.Namespace,
) -> None:
    """Time the systems in turns, and print a row for each."""
    timings: dict[str, list[Timing]] = {system.name: [] for system in systems}
    for _ in range(args.rounds):
        for system in systems:
            timings[system.name].append(system.time(lines, args.latency_lines))

    def count_tokens(text: list[str]) -> int:
        return sum(len(model.vocabulary.encode(line)) for line in text)

    words, ours = sum(len(line.split()) for line in lines), timings[NATIVE]
    scorer = references and Scorer(references, model.target_language)
    print_heading(
        *("engine", "batch", "words/s", "range", "Python ×", "C ×", "p50 ms", "p95 ms"),
        *("Python's p50 ×", "C's p50 ×"),
        *("first, s", "peak MB", "output tokens", "BLEU"),
    )
    for system in systems:
        runs = timings[system.name]
        speeds = [words / run.seconds for run in runs]
        pairings = [list(zip(runs, timings[name], strict=True)) for name in (NATIVE, LIBRARY)]
        percentiles = np.median([np.percentile(run.latencies, [50, 95]) for run in runs], axis=0)
        print_row(
            system.name,
            system.batch,
            f"{median(speeds):,.0f}",
            f"{min(speeds):,.0f} to {max(speeds):,.0f}",
            *(
                median_and_range([run.seconds / own.seconds for run, own in rounds])
                for rounds in pairings
            ),
            *(f"{1000 * seconds:.2f}" for seconds in percentiles),
            *(
                median_and_range(
                    [median(own.latencies) / median(run.latencies) for run, own in rounds]
                )
                for rounds in pairings
            ),
            f"{median(run.first_seconds for run in runs):.2f}",
            f"{max(run.peak_bytes for run in runs) / 1e6:.0f}",
            f"{count_tokens(runs[0].output):,}",
            f"{scorer.bleu(runs[0].output):.2f}" if scorer else "",
        )
    operations = arithmetic.count_operations(model, lines, ours[0].output)
    rate = operations / median(run.seconds for run in ours)
    print(f"\nNative: {rate / 1e9:.0f} G operations/s, {rate / args.limit:.0%} of the limit.")
    if references:
        length_ratio = count_tokens(ours[0].output) / count_tokens(references)
        print(f"Its output is {length_ratio:.2f} of the reference.")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--reference", type=Path, help="for BLEU")
    parser.add_argument("--join", type=int, nargs="+", default=[1, 3], help="sentences a line")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--latency-lines", type=int, default=100)
    parser.add_argument("--skip", nargs="+", default=[], choices=PEERS)
    args = parser.parse_intermixed_args()

    sentences = list(read_normalized(InputFile(args.text), strict=True))
    references = args.reference and list(read_normalized(InputFile(args.reference), strict=True))
    args.limit = arithmetic.peak_operations()
    print(f"{cpu_name()}, kernel {choose_kernel()}, limit {args.limit / 1e9:.0f} G operations/s")
    for path in args.models:
        with TemporaryDirectory() as scratch:
            model = ModelFile.load(path).binarized()
            model.save(binarized := Path(scratch, "model"))
            systems = [
                system
                for system in candidates(binarized, sentences[:CALIBRATION_LINES], Path(scratch))
                if not any(name in system.name for name in args.skip)
            ]
            for count in args.join:
                print(f"\n## {path}, {count} a line", flush=True)
                lines = join_lines(sentences, count)
                expected = references and join_lines(references, count)
                compare(model, fastest_settings(systems, lines), lines, expected, args)


if __name__ == "__main__":
    main()
