"""Translate UTF-8 text, writing one output line for each input line.

example:
  echo 'A dog runs.' | halfpint translate --model model.int8.safetensors
"""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from halfpint.cli.arguments import add_decoding_options, command_parser, protect_model
from halfpint.inference import native
from halfpint.inference.line_translator import Translation
from halfpint.inference.translator import Translator
from halfpint.text.lines import stream_lines
from halfpint.utils.files import atomic_write
from halfpint.utils.logging import info


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    add_decoding_options(parser)
    parser.add_argument("--to", metavar="LANG", help="the target, if the model has several")
    type_help = 'json writes {"translation", "score"} per line'
    parser.add_argument("--output-type", choices=["text", "json"], default="text", help=type_help)
    parser.add_argument(
        "--n-best", action="store_true", help='write json, with the whole beam under "n_best"'
    )
    parser.add_argument("--no-shortlist", action="store_true", help="search the whole vocabulary")
    parser.add_argument("--input", type=Path, metavar="FILE", help="default: stdin")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: stdout")
    args = parser.parse_args(argv)

    translator = Translator(
        args.model, args.dtype, args.engine, args.threads, shortlist=not args.no_shortlist
    )
    protect_model(args.model, args.output)
    translator.engine(args.beam)  # These two refuse bad options before any input is read.
    translator.model_for(args.to)
    if args.engine == "auto" and not native.is_built():
        info(f"translating with PyTorch: {native.HOW_TO_BUILD}")

    def output_lines(lines: list[str]) -> Iterable[str]:
        request = (lines, args.batch_size, args.beam, args.to)
        if args.n_best:
            n_bests = (map(_to_json, n_best) for n_best in translator.translate_n_best(*request))
            records = (best | {"n_best": [best, *others]} for best, *others in n_bests)
        elif args.output_type == "json":
            records = (_to_json(best) for best in translator.translate_with_scores(*request))
        else:
            return translator.translate(*request)
        return (json.dumps(record, ensure_ascii=False) for record in records)

    with (
        args.input.open("rb") if args.input else nullcontext(sys.stdin.buffer) as source,
        atomic_write(args.output) if args.output else nullcontext(sys.stdout.buffer) as sink,
    ):
        for lines in stream_lines(source.fileno(), str(args.input or "stdin")):
            sink.write("".join(f"{line}\n" for line in output_lines(lines)).encode())
            sink.flush()


def _to_json(translation: Translation) -> dict[str, object]:
    return {"translation": translation.text, "score": round(translation.score, 6)}
