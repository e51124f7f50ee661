"""Fail if report/verdict.json has a gate that was not passed. Run it in a run's folder.

example:
  halfpint gates
"""

from halfpint.cli.arguments import command_parser
from halfpint.formats import layout
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, write_lines


def main(argv: list[str]) -> None:
    command_parser(__name__, __doc__).parse_args(argv)
    checks = read_json(layout.VERDICT)["gates"]
    if failed := [f"gates.{own['gate']}: {own['finding']}." for own in checks if not own["passed"]]:
        raise HalfpintError("\n  ".join([*failed, f"The report is in {layout.PAGE.absolute()}."]))
    write_lines(layout.GATES_PASSED, (f"{own['gate']}: {own['finding']}" for own in checks))
