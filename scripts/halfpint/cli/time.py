"""Measure a model's throughput in words/s, its latency and its peak memory, as JSON.

Several systems, each given as --system, are timed in alternating rounds.

example:
  halfpint time --model model.int8.safetensors --threads 1 --input test.en --output timing.json
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from halfpint.cli.arguments import add_decoding_options, command_parser, positive, protect_model
from halfpint.inference.translator import Translator
from halfpint.metrics.latency import MAX_TIMED_LINES, ROUNDS, time_translators
from halfpint.report.summary import BUSY_NOTE
from halfpint.text.lines import stream_lines
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import write_json
from halfpint.utils.logging import info, warn


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, metavar="FILE")
    parser.add_argument("--output", type=Path, metavar="FILE")
    parser.add_argument(
        "--system", nargs=3, action="append", default=[], metavar=("MODEL", "DTYPE", "OUTPUT")
    )
    add_decoding_options(parser)
    parser.add_argument("--to", metavar="LANG", help="the target, if the model has several")
    parser.add_argument("--latency-sentences", type=positive, default=200, metavar="N")
    parser.add_argument("--rounds", type=positive, default=ROUNDS, metavar="N")
    parser.add_argument("--input", type=Path, nargs="+", required=True, metavar="FILE")
    args = parser.parse_args(argv)
    systems = [(Path(model), dtype, Path(output)) for model, dtype, output in args.system]
    if args.model and args.output:
        systems.append((args.model, args.dtype, args.output))
    elif args.model or args.output or not systems:
        parser.error("give --model and --output, or --system")

    translators = [
        Translator(model, dtype, args.engine, args.threads) for model, dtype, _ in systems
    ]
    for model, _, _ in systems:
        for _, _, output in systems:
            protect_model(model, output)
    lines = list(islice(filter(str.strip, _read_lines(args.input)), MAX_TIMED_LINES))
    timings = time_translators(
        translators, lines, args.batch_size, args.beam, args.latency_sentences, args.rounds, args.to
    )
    for (model, dtype, output), timing in zip(systems, timings, strict=True):
        if len(systems) > 1:
            timing["peak_memory_mb"] = _peak_memory_alone(model, dtype, lines, args)
        write_json(output, timing)
    if any(timing["busy"] for timing in timings):
        warn(BUSY_NOTE)
    if len(systems) > 1:
        info(f"timed {len(systems)} systems in {args.rounds} alternating rounds")


def _peak_memory_alone(
    model: Path, dtype: str, lines: list[str], args: argparse.Namespace
) -> float:
    """Return the peak memory of a process that has only this system."""
    options = {key: vars(args)[key] for key in ("engine", "beam", "batch_size", "threads", "to")}
    options |= {"model": model, "dtype": dtype, "rounds": 1, "latency_sentences": 1}
    options |= {"input": "/dev/stdin", "output": "/dev/stdout"}
    words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value]
    result = subprocess.run(
        [sys.executable, "-m", "halfpint", "time", *words],
        input="\n".join(lines),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if result.returncode:
        raise HalfpintError(f"cannot measure the memory of {model}: {result.stderr.strip()}")
    return float(json.loads(result.stdout)["peak_memory_mb"])


def _read_lines(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        with path.open("rb") as file:
            yield from chain.from_iterable(stream_lines(iter(file.read1, b""), str(path)))
