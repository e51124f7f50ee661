"""Turn the training pairs into ids, in data/encoded/. Run it in a run's folder.

example:
  halfpint encode
"""

from pathlib import Path

from halfpint.commands import command_parser
from halfpint.data.encoded import encode_corpus


def main(argv: list[str]) -> None:
    command_parser(__name__, __doc__).parse_args(argv)
    encode_corpus(Path())
