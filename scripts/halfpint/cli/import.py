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
from contextlib import nullcontext
from pathlib import Path

from halfpint.cli.arguments import command_parser, protect_model
from halfpint.converters import huggingface
from halfpint.converters.discovery import find_files
from halfpint.converters.huggingface import hub, reading
from halfpint.converters.importing import import_model
from halfpint.converters.safe_reading import unzipped
from halfpint.formats.model_file import MULTIPLE, UNDETERMINED, ModelFile
from halfpint.utils.errors import HalfpintError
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

    location = hub.download(str(args.model)) if hub.is_hub_name(args.model) else args.model
    is_zip = location.suffix == ".zip" and location.is_file()
    with unzipped(location) if is_zip else nullcontext(location) as folder:
        model, inputs = _import(folder, args)
        for path in [location] if is_zip else inputs:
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


def _import(location: Path, args: argparse.Namespace) -> tuple[ModelFile, list[Path]]:
    """Return the model in a folder, or in a file of one, and the files that it came from."""
    folder = location.parent if location.name in huggingface.WEIGHT_FILES else location
    weights = [folder / name for name in huggingface.WEIGHT_FILES if (folder / name).is_file()]
    has_marian_model = any(folder.glob("*.npz*")) or any(folder.glob("model*.bin*"))
    if not (folder / huggingface.CONFIG).is_file() or (has_marian_model and not weights):
        files = find_files(location, args.vocab, args.shortlist)
        inputs = [
            files.model,
            *files.vocabularies,
            *files.piece_lists,
            *filter(None, [files.shortlist]),
        ]
        return import_model(files, args.source, args.target), inputs
    if args.vocab or args.shortlist:
        raise HalfpintError(
            f"{folder} is a folder of transformers. Leave out --vocab and --shortlist."
        )
    return reading.import_folder(folder, args.source, args.target), weights[:1]


def _language_code(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text):
        raise argparse.ArgumentTypeError(f"must be a code such as en or pt-BR, not {text!r}")
    return text
