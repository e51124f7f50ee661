"""Convert a Marian or Bergamot Transformer to a halfpint model file.

DIR holds a .npz or .bin model, its joint .spm vocabulary, and optionally a shortlist. Each may
be gzipped. If DIR holds several models, give the path of one of them instead.

example:
  halfpint import firefox/ende --output model.safetensors
"""

import argparse
import re
from pathlib import Path

from halfpint.cli.arguments import command_parser, protect_model
from halfpint.converters.discovery import find_files
from halfpint.converters.importing import import_model
from halfpint.formats.model_file import UNDETERMINED
from halfpint.utils.logging import info


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    for flag in ("--source", "--target"):
        parser.add_argument(
            flag, type=_language_code, metavar="LANG", help="default: from a Firefox model's name"
        )
    parser.add_argument("--vocab", type=Path, metavar="FILE", help="default: the .spm in DIR")
    parser.add_argument("--shortlist", type=Path, metavar="FILE", help="default: the one in DIR")
    parser.add_argument("--no-shortlist", dest="shortlist", action="store_false", default=None)
    args = parser.parse_args(argv)

    files = find_files(args.folder, args.vocab, args.shortlist)
    model = import_model(files, args.source, args.target)
    inputs = [files.model, *files.vocabularies, *filter(None, [files.shortlist])]
    for path in inputs:
        protect_model(path, args.output)
    model.save(args.output)
    info(f"wrote {args.output}, in {model.kind}, from {', '.join(path.name for path in inputs)}")
    if model.shortlist:
        covered_count = len(set(model.shortlist.sources.tolist()))
        info(
            f"its shortlist covers {covered_count:,} of {len(model.vocabulary):,} source pieces. "
            "To see what it costs, translate with and without --no-shortlist"
        )
    if UNDETERMINED in (model.source_language, model.target_language):
        info("the files name no languages. To record them, give --source and --target")


def _language_code(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text):
        raise argparse.ArgumentTypeError(f"must be a code such as en or pt-BR, not {text!r}")
    return text
