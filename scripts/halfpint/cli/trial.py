"""Time some of a run's jobs on a sample. `halfpint estimate` calls this, in a scratch folder.

example:
  halfpint trial train_student student --threads 8
"""

import os

from halfpint.cli.arguments import command_parser, positive
from halfpint.pipeline import PLAN_VARIABLE
from halfpint.pipeline.estimate import run_trial
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.sample_run import Trial


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("rule")
    parser.add_argument("subject", help="a student, or a teacher's role")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    parser.add_argument("--gpus", type=int, default=0, metavar="N", help="that will share the work")
    args = parser.parse_args(argv)
    if PLAN_VARIABLE not in os.environ:
        parser.error("run `halfpint estimate` instead")
    run_trial(Plan.from_environment(), Trial(args.rule, args.subject), args.threads, args.gpus)
