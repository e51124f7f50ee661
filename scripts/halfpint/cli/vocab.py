"""Learn vocab.spm from the cleaned corpus. Run it in a run's folder.

example:
  halfpint vocab --settings '{"seed": 1, "vocab": {"size": 8000}}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.stages import VocabSettings
from halfpint.data.vocabulary import build_vocabulary


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, VocabSettings)
    settings = parser.parse_args(argv).settings
    build_vocabulary(settings.vocab, settings.seed, Path())
