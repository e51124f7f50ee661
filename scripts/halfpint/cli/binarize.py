"""Quantize an fp32 model's weight matrices to 8 or 4 bits, and write the smaller file.

example:
  halfpint binarize --model model.qat8.safetensors --output model.int8.safetensors
"""

from pathlib import Path

from halfpint.cli.arguments import command_parser, protect_model
from halfpint.formats.model_file import ModelFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--bits", type=int, choices=[8, 4], help="default: 8, or 4 if it was fine-tuned for 4"
    )
    args = parser.parse_args(argv)

    model = ModelFile.load(args.model)
    if model.is_binarized:
        raise HalfpintError(f"{args.model} is binarized already. Use it as it is.")
    protect_model(args.model, args.output)
    if model.finetuned and args.bits not in (None, model.bits):
        warn(f"{args.model} was fine-tuned for {model.bits} bits, not for {args.bits}")
    model.binarized(args.bits).save(args.output)
    before, after = args.model.stat().st_size, args.output.stat().st_size
    info(f"wrote {args.output}: {after:,} bytes, {before / after:.2f} times smaller")
