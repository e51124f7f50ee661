"""Look at your files, and write a config that suits them and this machine.

It reads TMX, XLIFF, PO, MO, TSV, CSV, xlsx, JSON Lines, Parquet and WMT's XML, and pairs of
plain-text, SGML or JSON resource files, also compressed, in an archive or in a folder.
A file that is named `dev`, `valid` or `test` is used for that.
The languages are detected from the files, unless --source and --target name them.

examples:
  halfpint init memory.tmx
  halfpint init train.en train.de test.en test.de
  halfpint init strings.xlsx --source en --target de --columns Original Final
"""

import shlex
from itertools import starmap
from pathlib import Path

from pydantic import ValidationError

from halfpint.cli.arguments import add_corpus_options, command_parser, corpus_options
from halfpint.cli.config_options import LOCAL_CONFIG
from halfpint.cli.init.discovery import discover_corpora
from halfpint.cli.init.preview import preview_corpus
from halfpint.cli.init.proposal import FEW_PAIRS, choose_sizing, config_lines
from halfpint.config.loading import format_validation_error
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

MIN_PAIRS = 3  # One each to train, validate and test on.
MAX_CORPORA_WITH_EXAMPLES = 6
MAX_NAMED_CORPORA = 3


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--source", metavar="LANG", help="the language to translate from")
    parser.add_argument("--target", metavar="LANG", help="the language to translate into")
    parser.add_argument("--output", type=Path, default=LOCAL_CONFIG, metavar="FILE")
    add_corpus_options(parser)
    args = parser.parse_args(argv)
    if args.output.exists() or args.output.is_symlink():
        raise HalfpintError(f"{args.output} exists, and is left as it is. Choose another --output.")

    try:
        options = corpus_options(args)
        languages, corpora = discover_corpora(args.files, args.source, args.target, options)
    except ValidationError as error:
        problem = format_validation_error(error.errors()[0])
        raise HalfpintError(f"--{problem.removeprefix('file.')}") from None
    pair_count = 0
    target_word_counts = []
    counts_by_split: dict[str, dict[str, int]] = {"train": {}, "valid": {}, "test": {}}
    for index, corpus in enumerate(corpora):
        examples = index < MAX_CORPORA_WITH_EXAMPLES
        usable_pair_count, target_word_count = preview_corpus(corpus, languages, examples=examples)
        counts_by_split[corpus.split][corpus.name] = usable_pair_count
        if corpus.split == "train":
            pair_count += usable_pair_count
            target_word_counts.append(target_word_count)
    if pair_count < MIN_PAIRS:
        raise HalfpintError(
            f"there are {pair_count} usable pairs to train on. Add more. A file with `dev`, "
            "`valid` or `test` in its name is not trained on."
        )

    sizing = choose_sizing(pair_count, sum(target_word_counts))
    lines = config_lines(languages, corpora, sizing, args.output.parent)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with args.output.open("x", encoding="utf-8") as config:
        config.writelines(f"{line}\n" for line in lines)
    print("In short:", *starmap(_summarize, counts_by_split.items()), sep="\n  ", flush=True)
    if pair_count < FEW_PAIRS:
        warn(
            f"{pair_count:,} pairs are too few to train a useful model from scratch. Fine-tune a "
            "trained model (`init_from`), or have a Hugging Face teacher translate more text "
            "for the student (`teacher` and `data.mono`). The config shows both."
        )
    flags = [] if args.output == LOCAL_CONFIG else ["--configfile", str(args.output)]
    info(
        f"wrote {args.output}, for {languages.source} to {languages.target}. For the other "
        f"way, delete it, and give --source and --target.\nTraining takes "
        f"{sizing.duration}. Start it with:\n  {shlex.join(['halfpint', 'run', *flags])}"
    )


def _summarize(split: str, pair_counts: dict[str, int]) -> str:
    """Return one line that says which corpora make up a split."""
    if not pair_counts:
        return f"{split}: held out of train"
    names = ", ".join(list(pair_counts)[:MAX_NAMED_CORPORA])
    more = len(pair_counts) - MAX_NAMED_CORPORA
    origin = f"{names} and {more:,} more" if more > 0 else names
    return f"{split}: {sum(pair_counts.values()):,} usable pairs, from {origin}"
