"""Show which stages of a run are done, running or stale, and why. It starts nothing.

example:
  halfpint status --configfile my.yaml
"""

import json
from collections import Counter

from halfpint.cli.arguments import command_parser
from halfpint.pipeline.launch import add_config_options, given_config
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.status import Standing, standings
from halfpint.utils.tables import format_table


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_config_options(parser)
    parser.add_argument("--json", action="store_true", help="a list, with an entry for each job")
    args = parser.parse_args(argv)
    files, overrides = given_config(args)
    folder = Plan.make(files, overrides, remember=False).folder
    jobs = standings(files, overrides, folder) if folder.exists() else []
    if args.json:
        entries = [
            job._asdict() | {"position": job.position and job.position._asdict()} for job in jobs
        ]
        print(json.dumps(entries, indent=2))
    elif jobs:
        rows = Counter(map(_row, jobs))
        print(
            format_table(
                [
                    (rule, subject, f"{count} jobs" if count > 1 else "", *rest)
                    for (rule, subject, *rest), count in rows.items()
                ]
            )
        )
        states = Counter(job.state for job in jobs)
        print(f"\n{folder}: {', '.join(f'{count} {state}' for state, count in states.items())}")
    else:
        print(f"{folder}: not started. `halfpint run` starts it.")


def _row(job: Standing) -> tuple[str, str, str, str]:
    """Jobs that differ in nothing that is shown share a row."""
    subject = job.wildcards.get("student") or job.wildcards.get("role", "")
    progress = f"{job.position}, {job.position.time_left}" if job.position else ""
    return job.rule, subject, job.state, progress or job.why.partition("\n")[0]
