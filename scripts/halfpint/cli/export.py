"""Export a model to a folder that Bergamot, Marian, CTranslate2 or transformers can load.

example:
  halfpint export --model model.int8.safetensors --to bergamot --output bergamot-model
"""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from halfpint.cli.arguments import command_parser
from halfpint.converters.exporting import export_model
from halfpint.data.input_file import InputFile
from halfpint.formats.layout import ExportTarget
from halfpint.text.lines import UNDECODABLE
from halfpint.text.normalize import has_letters
from halfpint.utils.errors import HalfpintError
from halfpint.utils.iterables import reservoir_sample

CALIBRATION_LINES = 500


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument("--to", choices=get_args(ExportTarget), required=True)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--calibration",
        type=Path,
        metavar="FILE",
        help="source sentences, or a TSV with them in its first column, to calibrate Bergamot's "
        "activation quantization; default: generated sentences",
    )
    args = parser.parse_args(argv)
    sources = _read_sources(args.calibration) if args.calibration else ()
    lines = reservoir_sample(sources, CALIBRATION_LINES, seed=0)
    if args.calibration and not lines:
        raise HalfpintError(
            f"{args.calibration} has no sentence before its first tab. Give source sentences, one "
            "a line, or leave --calibration out."
        )
    export_model(args.model, args.to, args.output, lines)


def _read_sources(path: Path) -> Iterator[str]:
    """Yield the first tab-separated column of each line, if it has any letters."""
    for number, line in enumerate(InputFile(path).lines(), start=1):
        if UNDECODABLE in line:
            raise HalfpintError(f"{path}, line {number}: not valid UTF-8. Convert the file first.")
        if has_letters(source := line.partition("\t")[0]):
            yield source
