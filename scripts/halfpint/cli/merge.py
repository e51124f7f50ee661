"""Join and filter a teacher's shards, into data/distilled/. Run it in a run's folder.

example:
  halfpint merge --settings '{"role": "teacher", "shards": 8, "max_ratio": 2.5, "tests": ["news"]}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.stages import MergeSettings
from halfpint.stages.merge import merge_shards


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, MergeSettings)
    merge_shards(parser.parse_args(argv).settings, Path())
