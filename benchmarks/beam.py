"""Beam search in fp32, native against PyTorch: agreement, and speed on one thread.

example:
  python benchmarks/beam.py test.en teacher/model.fp32.safetensors

The engines take turns, and a ratio compares figures of the same round.
"""

import argparse
from pathlib import Path
from statistics import fmean, median
from time import perf_counter

from tables import print_heading, print_row, spread

from halfpint import Translator
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    lines = list(read_lines(args.text))
    words = sum(len(line.split()) for line in lines)
    print(cpu_name())
    print_heading("decoder", "equal lines", "PyTorch words/s", "native words/s", "ratio")
    for model in args.models:
        translators = [
            Translator(model, "fp32", engine, threads=1) for engine in ("torch", "native")
        ]
        outputs, speeds = [], []
        for translator in translators * args.rounds:
            start = perf_counter()
            outputs.append(translator.translate(lines, beam=args.beam))
            speeds.append(words / (perf_counter() - start))
        reference, native = speeds[0::2], speeds[1::2]
        print_row(
            translators[0].model.architecture.decoder,
            f"{fmean(a == b for a, b in zip(*outputs[:2], strict=True)):.1%}",
            *(f"{median(own):,.0f}" for own in (reference, native)),
            spread([own / other for own, other in zip(native, reference, strict=True)]),
        )


if __name__ == "__main__":
    main()
