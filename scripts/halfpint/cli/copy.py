"""Copy a model, or its vocabulary, into a run's folder, so that the folder is self-contained.

example:
  halfpint copy --model old/model.int8.safetensors --vocabulary --output vocab.spm
"""

from contextlib import suppress
from pathlib import Path

from halfpint.cli.arguments import command_parser, protect_model
from halfpint.formats.model_file import ModelFile
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import write_bytes


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument("--vocabulary", action="store_true", help="copy only its vocabulary")
    parser.add_argument(
        "--to", metavar="LANG", help="choose this target, if the model has a choice"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    args = parser.parse_args(argv)
    model = original = ModelFile.load(args.model)
    protect_model(args.model, args.output)
    with suppress(HalfpintError):  # A student may well start from a model of another language.
        model = original.for_target(args.to)
    if args.vocabulary:
        write_bytes(args.output, model.vocabulary.serialized)
    elif model is original:
        write_bytes(args.output, args.model.read_bytes())
    else:
        model.save(args.output)
