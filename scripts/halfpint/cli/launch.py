"""Run a training in several processes, through torchrun. Each takes one GPU, if there are any.

example:
  halfpint launch --processes 4 halfpint train --settings '…' --checkpoint … --output …
"""

import argparse
from pathlib import Path

from halfpint.cli.arguments import command_parser, positive
from halfpint.training.torchrun import launch


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--processes", type=positive, required=True, metavar="N", help="per node")
    parser.add_argument("--nodes", type=positive, default=1, metavar="N", help="run this on each")
    parser.add_argument("--meeting", type=Path, metavar="DIR", help="new shared rendezvous folder")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args(argv)
    if not args.command:
        parser.error("give the command to run")
    if args.nodes > 1 and not args.meeting:
        parser.error("several nodes need --meeting")
    launch(**vars(args))
