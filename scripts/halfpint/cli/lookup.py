"""Find the closest training pair for each test sentence. Run it in a run's folder.

example:
  halfpint lookup --tests heldout
"""

from pathlib import Path

from halfpint.cli.arguments import command_parser, positive
from halfpint.metrics.tm_baseline import look_up_tests


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--tests", nargs="+", required=True, metavar="NAME")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = parser.parse_args(argv)
    look_up_tests(args.tests, Path(), args.threads)
