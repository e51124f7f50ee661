"""Predict each stage's time, memory and disk, from about a minute of trials. It writes no results.

With --profile the trials run on the cluster, and any further options go to Snakemake.

examples:
  halfpint estimate --configfile my.yaml
  halfpint estimate --configfile my.yaml --profile profiles/slurm --json
"""

import json
from pathlib import Path

from halfpint.cli.arguments import command_parser
from halfpint.cli.config_options import add_config_options, find_profile, plan_from_options
from halfpint.pipeline.estimate import Estimate, estimate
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
    prediction = estimate(plan_from_options(args), [*profile, *options])
    print(json.dumps(prediction, indent=2) if args.json else _format(prediction, bool(profile)))


def _format(prediction: Estimate, on_cluster: bool) -> str:
    """Return a table of the rules with their total, and a table of the model files."""
    rules = prediction["stages"].values()

    def row(name: str, jobs: object, seconds: float, memory_mb: int, disk_bytes: int) -> list[str]:
        sizes = f"{memory_mb:,}", f"{disk_bytes / 1e6:,.1f}"
        return [name, str(jobs), format_duration(seconds), *sizes]

    rows = [row(name, **rule) for name, rule in prediction["stages"].items()]
    memory = max(rule["memory_mb"] for rule in rules)
    disk = sum(rule["disk_bytes"] for rule in rules)
    rows.append(row("total", "", prediction["seconds"], memory, disk))
    files = [(path, f"{size:,}") for path, size in prediction["model_bytes"].items()]
    where = "on the cluster, without its queue" if on_cluster else "on this machine, if it is idle"
    return "\n\n".join(
        [
            format_table([("stage", "jobs", "time", "memory, MB", "disk, MB"), *rows], range(1, 5)),
            format_table([("model file", "bytes"), *files], [1]),
            f"Times are for a whole run {where}. Sizes leave out a shortlist.",
        ]
    )
