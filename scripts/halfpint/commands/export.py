"""Write a model in another engine's format, as a folder that the engine loads as it is.

example:
  halfpint export --model model.int8.safetensors --to bergamot --output bergamot-model
"""

from pathlib import Path
from typing import get_args

from halfpint.commands import command_parser
from halfpint.data.reading import raw_lines
from halfpint.data.vocabulary import sample
from halfpint.exchange.exporting import export_model
from halfpint.layout import Target

CALIBRATION_LINES = 500


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument("--to", choices=get_args(Target), required=True)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--calibration",
        type=Path,
        metavar="FILE",
        help="source sentences, or a TSV that begins with them, to set Bergamot's input "
        "ranges; default: generated ones",
    )
    args = parser.parse_args(argv)
    lines = raw_lines(args.calibration, "utf-8") if args.calibration else iter(())
    sources = filter(str.strip, (line.partition("\t")[0] for line in lines))
    export_model(args.model, args.to, args.output, sample(sources, CALIBRATION_LINES, seed=0))
