"""Run a job's command in a run's folder, copy its output to LOG, and record what it made.

Outside the workflow, as when a job is pasted into a shell, it writes no record.

example:
  halfpint job logs/encode_corpus.log halfpint encode
"""

import argparse
import os
import sys
from pathlib import Path

from halfpint.cli.arguments import command_parser
from halfpint.formats import layout
from halfpint.pipeline import PLAN_VARIABLE
from halfpint.pipeline.runner import logging_to, run_command, run_job
from halfpint.utils.errors import HalfpintError, describe_error
from halfpint.utils.logging import info


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args(argv)
    if not args.command:
        parser.error("give the command to run")
    with logging_to(args.log) as tee:
        try:
            if plan_folder := os.environ.get(PLAN_VARIABLE):
                name = layout.job_of_log(args.log)
                status = run_job(name, Path(plan_folder), args.command, tee)
            else:
                status = run_command(args.command, tee)
        except (HalfpintError, OSError) as error:  # Caught here, so that it is in the log.
            info(f"error: {describe_error(error)}")
            status = 1
    sys.exit(status)
