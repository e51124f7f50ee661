"""Train a model, or fine-tune one for 8 or 4 bits. Run it in a run's folder.

example:
  halfpint train --settings '{"languages": {"source": "en", "target": "de"}}' \\
      --checkpoint checkpoints/trial.safetensors --output trial.safetensors
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.training import TrainSettings
from halfpint.formats import layout
from halfpint.training.run import train


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, TrainSettings)
    parser.add_argument("--start", type=Path, metavar="FILE", help="default: random weights")
    parser.add_argument(
        "--data", type=Path, default=layout.ENCODED, metavar="DIR", help="encoded pairs"
    )
    parser.add_argument("--teacher", type=Path, metavar="FILE", help="for word-level distillation")
    parser.add_argument("--checkpoint", type=Path, required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    train(folder=Path(), **vars(parser.parse_args(argv)))
