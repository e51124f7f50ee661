"""Have a teacher translate one shard of the corpus. Run it in a run's folder.

example:
  halfpint distill --settings '{"shard": 1, "shards": 8, "beam": 4}' \\
      --teacher '{"languages": {"source": "en", "target": "de"}, "teacher": {"kind": "train"}}' \\
      --checkpoint checkpoints/trial.jsonl --output trial.tsv
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.stages import ShardSettings
from halfpint.config.teachers import TeacherSettings
from halfpint.stages.distill import translate_shard


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ShardSettings)
    add_settings(parser, TeacherSettings, "--teacher")
    parser.add_argument("--checkpoint", type=Path, required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    args = vars(parser.parse_args(argv))
    translate_shard(args.pop("teacher"), folder=Path(), **args)
