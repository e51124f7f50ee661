"""Show which stages of a run are done, running or stale, and why. It changes nothing.

example:
  halfpint status --configfile my.yaml
"""

import json
from collections import Counter

from halfpint.cli.arguments import command_parser
from halfpint.cli.config_options import add_config_options, plan_from_options
from halfpint.pipeline.leftovers import describe_leftovers, find_leftovers
from halfpint.pipeline.logs import job_subject
from halfpint.pipeline.replaced import kept_results
from halfpint.pipeline.run_folder import RunFolder
from halfpint.pipeline.status import JobStatus, job_statuses
from halfpint.utils.tables import format_table


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_config_options(parser)
    parser.add_argument("--json", action="store_true", help="a list, with an entry for each job")
    args = parser.parse_args(argv)
    plan = plan_from_options(args)
    folder = RunFolder(plan)
    jobs = job_statuses(folder) if plan.folder.exists() else []
    if args.json:
        entries = [
            job._asdict() | {"position": job.position and job.position._asdict()} for job in jobs
        ]
        print(json.dumps(entries, indent=2))
    elif jobs:
        rows = [  # Jobs whose rows would be equal share one.
            (rule, subject, f"{count} jobs" if count > 1 else "", state, details)
            for (rule, subject, state, details), count in Counter(map(_row, jobs)).items()
        ]
        states = Counter(job.state for job in jobs)
        totals = ", ".join(f"{count} {state}" for state, count in states.items())
        print(f"{format_table(rows)}\n\n{plan.folder}: {totals}")
        if leftovers := find_leftovers(folder.jobs, plan.folder):
            print(f"These are {describe_leftovers(leftovers)}")
        if models := [path for _, kept in kept_results(plan.folder) for path in kept.models]:
            paths = (path.relative_to(plan.folder) for path in models)
            print("These models were replaced, and are kept:", *paths, sep="\n  ")
    else:
        print(f"{plan.folder}: not started. `halfpint run` starts it.")


def _row(job: JobStatus) -> tuple[str, str, str, str]:
    progress = f"{job.position}, {job.position.time_left}" if job.position else ""
    return job.rule, job_subject(job.wildcards), job.state, progress or job.why.partition("\n")[0]
