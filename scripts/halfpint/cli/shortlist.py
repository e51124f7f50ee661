"""Build a shortlist, and add it to a model if it costs at most 0.1 BLEU. Run it in a run's folder.

example:
  halfpint shortlist --settings '{}' --model students/student/model.qat8.safetensors \\
      --output shortlisted.safetensors --trial shortlist.json
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser, protect_model
from halfpint.config.stages import ShortlistSettings
from halfpint.formats import layout
from halfpint.stages.shortlist import add_shortlist


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ShortlistSettings)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--data", type=Path, default=layout.ENCODED, metavar="DIR", help="encoded pairs"
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="its shortlist is extended")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--trial", type=Path, required=True, metavar="FILE", help="the measurement")
    args = parser.parse_args(argv)
    protect_model(args.model, args.trial)
    add_shortlist(**vars(args))
