"""Compare native and PyTorch beam search in fp32: their agreement, and throughput on one thread.

example:
  python benchmarks/beam.py test.en teacher/model.fp32.safetensors

The engines take turns, and a ratio compares figures of the same round.
"""

from pathlib import Path
from statistics import median
from time import perf_counter

from common import make_parser, median_and_range, percent_equal, print_heading, print_row

from halfpint import Translator
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name


def main() -> None:
    parser = make_parser(__doc__)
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
        outputs, throughputs = [], []
        for translator in translators * args.rounds:
            start = perf_counter()
            outputs.append(translator.translate(lines, beam=args.beam))
            throughputs.append(words / (perf_counter() - start))
        pytorch, native = throughputs[0::2], throughputs[1::2]
        print_row(
            translators[0].model.architecture.decoder,
            percent_equal(*outputs[:2]),
            *(f"{median(values):,.0f}" for values in (pytorch, native)),
            median_and_range([a / b for a, b in zip(native, pytorch, strict=True)]),
        )


if __name__ == "__main__":
    main()
