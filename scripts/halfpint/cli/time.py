"""Measure a model's throughput in words/s, its latency and its peak memory, as JSON.

example:
  halfpint time --model model.int8.safetensors --threads 1 --input test.en --output timing.json
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from halfpint.cli.arguments import add_decoding_options, command_parser, positive, protect_model
from halfpint.inference.translator import Translator
from halfpint.metrics.latency import MAX_TIMED_LINES, time_translator
from halfpint.text.lines import stream_lines
from halfpint.utils.files import write_json


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_decoding_options(parser)
    parser.add_argument("--latency-sentences", type=positive, default=200, metavar="N")
    parser.add_argument("--input", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    args = parser.parse_args(argv)

    translator = Translator(args.model, args.dtype, args.engine, args.threads)
    protect_model(args.model, args.output)
    lines = list(islice(filter(str.strip, _read_lines(args.input)), MAX_TIMED_LINES))
    timing = time_translator(translator, lines, args.batch_size, args.beam, args.latency_sentences)
    write_json(args.output, timing)


def _read_lines(paths: list[Path]) -> Iterator[str]:
    for path in paths:
        with path.open("rb") as file:
            yield from chain.from_iterable(stream_lines(file.fileno(), str(path)))
