"""Clean the corpus into data/. Run it in a run's folder.

With `shards` in the settings, call it with --split, then --shard N for each, then with neither.

example:
  halfpint corpus --settings '{"train": [{"source": "/data/a.en", "target": "/data/a.de"}]}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.stages import CorpusSettings
from halfpint.data.cleaning import clean_shard, join_shards, prepare_corpus
from halfpint.data.sharding import split_corpus


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, CorpusSettings)
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--split", action="store_true", help="deal the files' lines to the shards")
    step.add_argument("--shard", type=positive, metavar="N", help="filter one shard")
    args = parser.parse_args(argv)
    settings, shards = args.settings, args.settings.shards or 1
    if args.split:
        split_corpus(settings, shards, Path(), settings.languages)
    elif args.shard:
        clean_shard(settings, args.shard, Path(), settings.languages)
    elif shards > 1:
        join_shards(settings, shards, Path())
    else:
        prepare_corpus(settings, Path(), settings.languages)
