"""Turn the training pairs into ids, in data/encoded/. Run it in a run's folder.

With --shards, it takes several calls: --shard N for each, then one that joins them.

example:
  halfpint encode
"""

from pathlib import Path

from halfpint.cli.arguments import command_parser, positive
from halfpint.stages.encode import encode_corpus, encode_shard, join_encoded


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--shards", type=positive, default=1, metavar="N")
    parser.add_argument("--shard", type=positive, metavar="N")
    args = parser.parse_args(argv)
    if args.shard:
        encode_shard(Path(), args.shard, args.shards)
    elif args.shards > 1:
        join_encoded(Path(), args.shards)
    else:
        encode_corpus(Path())
