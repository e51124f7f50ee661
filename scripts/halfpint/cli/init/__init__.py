"""Look at your files, and write a config that suits them and this machine.

It reads TMX, XLIFF, PO, TSV, CSV, xlsx, JSON Lines, Parquet, and pairs of plain-text files, also
compressed or zipped. A file with `dev`, `valid` or `test` in its name is used for that.

examples:
  halfpint init memory.tmx
  halfpint init train.en train.de test.en test.de
  halfpint init strings.xlsx --source en --target de --columns Original Final
"""

import shlex
from pathlib import Path

from pydantic import ValidationError

from halfpint.cli.arguments import command_parser
from halfpint.cli.init.corpus_stats import Census, take_census
from halfpint.cli.init.grouping import Corpus
from halfpint.cli.init.proposal import FEW_PAIRS, REMEDY, Proposal, size_up
from halfpint.cli.init.survey import survey
from halfpint.config.corpora import BilingualFile
from halfpint.config.data import Languages
from halfpint.config.loading import explain
from halfpint.pipeline.launch import LOCAL_CONFIG
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn

MIN_PAIRS = 3  # One each to train, validate and test on.
OPTIONS = ("columns", "encoding", "separator", "quotes", "sheet", "member")


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--source", metavar="LANG", help="the language to translate from")
    parser.add_argument("--target", metavar="LANG", help="and into; by default the files tell")
    parser.add_argument("--output", type=Path, default=LOCAL_CONFIG, metavar="FILE")
    rare = parser.add_argument_group("the config's keys, for files that do not tell")
    rare.add_argument("--columns", nargs=2, metavar=("SOURCE", "TARGET"))
    rare.add_argument("--quotes", choices=["true", "false"])
    for option in ("encoding", "separator", "sheet", "member"):
        rare.add_argument(f"--{option}")
    args = parser.parse_args(argv)
    if args.output.exists() or args.output.is_symlink():
        raise HalfpintError(f"{args.output} exists, and is left as it is. Choose another --output.")

    try:
        given = {key: getattr(args, key) for key in OPTIONS if getattr(args, key)}
        checked = BilingualFile.model_validate({"file": "any", **given})
        options = checked.model_dump(mode="json", include=set(given))
        options |= {"encoding": checked.file.encoding} if args.encoding else {}
        languages, corpora = survey(args.files, args.source, args.target, options)
    except ValidationError as invalid:
        raise HalfpintError(f"--{explain(invalid.errors()[0]).removeprefix('file.')}") from None
    training = []
    for corpus in corpora:
        _show(corpus, census := take_census(corpus, languages), languages)
        training += [census] if corpus.use == "train" else []
    if (pairs := sum(own.usable for own in training)) < MIN_PAIRS:
        raise HalfpintError(
            f"there are {pairs} usable pairs to train on. Add more. A file with `dev`, `valid` or "
            "`test` in its name is not trained on."
        )

    sizing = size_up(pairs, sum(own.target_words for own in training))
    proposal = Proposal(languages, corpora, pairs, sizing, args.output.parent)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with args.output.open("x", encoding="utf-8") as config:
        config.writelines(f"{line}\n" for line in proposal.lines())
    if pairs < FEW_PAIRS:
        warn(f"{pairs:,} pairs are too few to train a useful model from nothing. {REMEDY}")
    own = [] if args.output == LOCAL_CONFIG else ["--configfile", str(args.output)]
    info(
        f"wrote {args.output}, for {languages.source} to {languages.target}. For the other "
        f"way, delete it, and give --source and --target.\nTraining takes "
        f"{proposal.duration}. Start it with:\n  {shlex.join(['halfpint', 'run', *own])}"
    )


def _show(corpus: Corpus, census: Census, languages: Languages) -> None:
    origin = f", from {'; '.join(census.choices[:3])}" if census.choices else ""
    print(f"{corpus.name}: {census.pairs:,} pairs for data.{corpus.use}{origin}")
    for pair in census.examples:
        for (_, code), text in zip(languages, pair, strict=True):
            print(f"  {code}: {text if len(text) < 100 else text[:99] + '…'}")
        print(flush=True)
