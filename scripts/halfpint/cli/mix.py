"""Mix, augment and encode one student's training data. Run it in a run's folder.

example:
  halfpint mix --settings '{"roles": ["teacher"], "augment": {}}' --output data/mixed/trial
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.stages import MixSettings
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.stages.mix import mix_corpus


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, MixSettings)
    parser.add_argument(
        "--start", type=Path, metavar="FILE", help="a model whose vocabulary replaces the run's"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(argv)
    if args.start:
        vocabulary = ModelFile.load(args.start).vocabulary
    else:
        vocabulary = Vocabulary(layout.VOCABULARY.read_bytes())
    mix_corpus(args.settings, vocabulary, Path(), args.output)
