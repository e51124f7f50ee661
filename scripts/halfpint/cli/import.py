"""Convert a model of OPUS-MT, Firefox or Marian to a halfpint model file.

MODEL is a name on the Hugging Face hub, a folder of transformers, or a folder or zip file with
Marian's .npz or .bin model, its vocabularies and optionally a shortlist. Each of Marian's files may
be compressed. If a folder holds several models, give the path of one of them instead.

examples:
  halfpint import Helsinki-NLP/opus-mt-en-de --output model.safetensors
  halfpint import firefox/ende --output model.safetensors
"""

import argparse
import re
from pathlib import Path

from halfpint.cli.arguments import command_parser, protect_model
from halfpint.converters.loading import import_from
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED
from halfpint.utils.logging import info


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    for flag in ("--source", "--target"):
        parser.add_argument(
            flag, type=_language_code, metavar="LANG", help="default: as the model's files say"
        )
    parser.add_argument("--vocab", type=Path, metavar="FILE", help="default: the folder's .spm")
    parser.add_argument("--shortlist", type=Path, metavar="FILE", help="default: the folder's")
    parser.add_argument("--no-shortlist", dest="shortlist", action="store_false", default=None)
    args = parser.parse_args(argv)

    model, inputs = import_from(args.model, args.source, args.target, args.vocab, args.shortlist)
    for path in inputs:
        protect_model(path, args.output)
    model.save(args.output)
    info(f"wrote {args.output}, in {model.kind}, from {', '.join(path.name for path in inputs)}")
    if model.licence:
        info(f"its licence is {model.licence}")
    if model.target_language == MULTIPLE:
        info("it has several targets: choose one with `translate --to`, or here with --target")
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
