"""Predict each stage's time, memory and disk, from about a minute of trials. It writes no results.

With --profile the trials run on the cluster, and any further options go to Snakemake.

examples:
  halfpint estimate --configfile my.yaml
  halfpint estimate --configfile my.yaml --profile profiles/slurm --json
"""

import json
from pathlib import Path

from halfpint.cli.arguments import command_parser
from halfpint.pipeline.estimation.summing import Estimate, estimate
from halfpint.pipeline.launch import add_config_options, find_profile, given_config
from halfpint.pipeline.plan import Plan
from halfpint.utils.progress import format_duration
from halfpint.utils.tables import format_table


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_config_options(parser)
    parser.add_argument("--profile", metavar="DIR")
    parser.add_argument("--json", action="store_true")
    args, options = parser.parse_known_args(argv)
    if options and not args.profile:
        parser.error(f"unrecognized arguments: {' '.join(options)}")
    profile = [f"--profile={Path(find_profile(args.profile)).absolute()}"] if args.profile else []
    found = estimate(Plan.make(*given_config(args), remember=False), [*profile, *options])
    print(json.dumps(found, indent=2) if args.json else _tables(found, bool(profile)))


def _tables(found: Estimate, on_cluster: bool) -> str:
    stages = found["stages"]
    rows = [
        (
            rule,
            str(own["jobs"]),
            format_duration(own["seconds"]),
            f"{own['memory_mb']:,}",
            f"{own['disk_bytes'] / 1e6:,.1f}",
        )
        for rule, own in stages.items()
    ]
    memory = max(own["memory_mb"] for own in stages.values())
    disk = sum(own["disk_bytes"] for own in stages.values())
    rows.append(
        ("total", "", format_duration(found["seconds"]), f"{memory:,}", f"{disk / 1e6:,.1f}")
    )
    files = [(path, f"{size:,}") for path, size in found["model_bytes"].items()]
    where = "on the cluster, without its queue" if on_cluster else "on this machine, left to itself"
    return "\n\n".join(
        [
            format_table([("stage", "jobs", "time", "memory, MB", "disk, MB"), *rows], range(1, 5)),
            format_table([("model file", "bytes"), *files], [1]),
            f"Times are for a whole run {where}. Sizes leave out a shortlist.",
        ]
    )
