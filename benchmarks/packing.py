"""Compare a model's packed 4-bit weights with their expansion to 8 bits, which has the same sums.

example:
  python benchmarks/packing.py test.en model.safetensors
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from halfpint.utils.files import read_lines

ROUNDS, LINES, LATENCY_LINES = 5, 300, 100


def measure(translator: Translator, lines: list[str]) -> tuple[float, float]:
    """Return the seconds for all the lines, and the median for one."""
    latencies = [time_call(translator.translate, [line]) for line in lines[:LATENCY_LINES]]
    return time_call(translator.translate, lines), median(latencies)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()
    lines = list(read_lines(args.text))[:LINES]
    print_heading("model", "packed words/s ×", "packed p50 ×")
    for path in args.models:
        model, translators = ModelFile.load(path).binarized(4), []
        with TemporaryDirectory() as scratch:
            for variant in (model, model.as_int8()):
                variant.save(file := Path(scratch, "model"))
                translators.append(Translator(file, threads=1))
        rounds = [[measure(translator, lines) for translator in translators] for _ in range(ROUNDS)]
        speedups = [expanded[0] / packed[0] for packed, expanded in rounds]
        latencies = [packed[1] / expanded[1] for packed, expanded in rounds]
        print_row(path, median_and_range(speedups), median_and_range(latencies))


if __name__ == "__main__":
    main()
