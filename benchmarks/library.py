"""Measure the C example from its start to its end, on one sentence. Needs `make library`.

example:
  python benchmarks/library.py "A dog runs." model.int8.safetensors model.int4.safetensors
"""

import subprocess
import sys
from pathlib import Path

from common import make_parser, median_and_range, print_heading, print_row, time_call

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "build/engine"
ROUNDS = 21
# A child's peak includes its parent's size at the fork, so the parent must be a small process.
PEAK_MEMORY = """import os, resource, sys
os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)
unit = 1 if sys.platform == "darwin" else 1024
print(unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("sentence")
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()
    program = LIBRARY / "translate"
    flags = f"-I{ROOT}/engine/include", f"-L{LIBRARY}", "-lhalfpint", f"-Wl,-rpath,{LIBRARY}"
    subprocess.run(["cc", ROOT / "examples/c/translate.c", *flags, "-o", program], check=True)

    print_heading("model", "ms", "peak MB")
    for model in args.models:
        command = [program, model, args.sentence]
        milliseconds = [1000 * time_call(subprocess.check_output, command) for _ in range(ROUNDS)]
        output = subprocess.check_output([sys.executable, "-IS", "-c", PEAK_MEMORY, *command])
        print_row(model, median_and_range(milliseconds), f"{int(output.split()[-1]) / 1e6:.1f}")


if __name__ == "__main__":
    main()
