"""Write report/index.html, report/verdict.json and the model cards. Run it in a run's folder.

example:
  halfpint page --settings '{"gates": {"max_bytes": 2000000}}' --origin '{}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.stages import Origin, PageSettings
from halfpint.report.page import write_page


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, PageSettings)
    add_settings(parser, Origin, "--origin")
    args = parser.parse_args(argv)
    write_page(Path(), **dict(args.settings), **dict(args.origin))
