"""Clean the corpus into data/. Run it in a run's folder.

example:
  halfpint corpus --settings '{"train": [{"source": "/data/a.en", "target": "/data/a.de"}]}'
"""

from pathlib import Path

from halfpint.commands import add_settings, command_parser
from halfpint.config.stages import CorpusSettings
from halfpint.data.corpus import prepare_corpus


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, CorpusSettings)
    settings = parser.parse_args(argv).settings
    prepare_corpus(settings, Path(), settings.languages)
