"""One of `halfpint estimate`'s trials. That command calls it, in a folder that it has made.

example:
  halfpint trial train_student student --threads 8
"""

import os

from halfpint.cli.arguments import command_parser, positive
from halfpint.pipeline.estimation.trials import run_trial
from halfpint.pipeline.plan import PLAN_VARIABLE, Plan


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("rule")
    parser.add_argument("subject", help="a student, or a teacher's role")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    parser.add_argument("--gpus", type=int, default=0, metavar="N", help="that will share the work")
    args = parser.parse_args(argv)
    if PLAN_VARIABLE not in os.environ:
        parser.error("run `halfpint estimate` in its place")
    run_trial(Plan.shared(), **vars(args))
