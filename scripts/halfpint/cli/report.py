"""Score the translations, and write report/summary.json and .md. Run it in a run's folder.

example:
  halfpint report --settings '{"name": "demo", "languages": {"source": "en", "target": "de"},
      "systems": [["student", "fp32", "fp32"]], "tests": ["heldout"]}'
"""

from pathlib import Path

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.stages import ReportSettings
from halfpint.formats import layout
from halfpint.report.markdown import render
from halfpint.report.summary import summarize
from halfpint.utils.files import write_json, write_lines


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ReportSettings)
    summary = summarize(parser.parse_args(argv).settings, Path())
    write_json(layout.SUMMARY_JSON, summary)
    write_lines(layout.SUMMARY_MARKDOWN, render(summary))
