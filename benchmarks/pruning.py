"""Compare the throughput of pruned students with their parent's, in int8 on one thread.

example:
  python benchmarks/pruning.py test.en parent.int8.safetensors students/*/model.int8.safetensors

The models take turns, and a ratio compares figures of the same round.
"""

from pathlib import Path
from statistics import median

from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("parent", type=Path)
    parser.add_argument("students", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    lines = list(read_lines(args.text))
    words = sum(len(line.split()) for line in lines)
    paths = [args.parent, *args.students]
    translators = [Translator(path, "int8", "native", threads=1) for path in paths]
    rounds = [
        [words / time_call(translator.translate, lines) for translator in translators]
        for _ in range(args.rounds)
    ]
    by_model = list(zip(*rounds, strict=True))
    print(cpu_name())
    print_heading("model", "bytes", "words/s", "against the parent")
    for path, throughputs in zip(paths, by_model, strict=True):
        ratios = [a / b for a, b in zip(throughputs, by_model[0], strict=True)]
        size, throughput = path.stat().st_size, median(throughputs)
        print_row(path, f"{size:,}", f"{throughput:,.0f}", median_and_range(ratios))


if __name__ == "__main__":
    main()
