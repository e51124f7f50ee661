"""Run the workflow from any folder. Results go to results/NAME/ under it.

By default the target is `all`, on all local cores, and the config is ./config.yaml, or the demo's
if there is none. --verbose shows Snakemake's job blocks and every job's output, in place of the
progress. All other arguments go to Snakemake.

targets: {targets}

examples:
  halfpint run
  halfpint run --configfile my.yaml
  halfpint run student --configfile my.yaml --dry-run
  halfpint run --configfile my.yaml --forcerun finetune_student
  halfpint run --configfile my.yaml --profile profiles/slurm
"""

import argparse
import io
import sys
from contextlib import redirect_stderr
from pathlib import Path

from snakemake import cli as snakemake
from snakemake.exceptions import print_exception

from halfpint.cli.arguments import command_parser
from halfpint.cli.config_options import config_files, find_profile
from halfpint.pipeline import WORKFLOW
from halfpint.pipeline.console import Console
from halfpint.pipeline.job import job_types


def main(argv: list[str]) -> None:
    targets = list(dict.fromkeys(name for job_type in job_types() for name in job_type.targets))
    if {"-h", "--help"} & set(argv):
        description = str(__doc__).format(targets=" ".join(targets))
        command_parser(__name__, description).parse_args(["--help"])
    arguments = _snakemake_arguments([word for word in argv if word != "--verbose"], targets)
    console = Console()
    try:
        succeeded = _run_snakemake(arguments, None if "--verbose" in argv else console)
    except Exception as error:  # Snakemake's own `main` reports its errors in this way.
        print_exception(error)
        succeeded = False
    finally:
        console.stop()
    if not succeeded:
        sys.exit(1)


def _run_snakemake(arguments: list[str], console: Console | None) -> bool:
    """Run Snakemake in this process, so that signals reach it. Return whether it succeeded."""
    parser_output = io.StringIO()  # A usage error, or a note on the profiles in use.
    try:
        with redirect_stderr(parser_output):
            parser, args = snakemake.parse_args(arguments)
        if console and not _has_output_options(args):
            console.install()
            parser_output = io.StringIO()
    finally:
        sys.stderr.write(parser_output.getvalue())
    return bool(snakemake.args_to_api(args, parser))


def _snakemake_arguments(argv: list[str], all_targets: list[str]) -> list[str]:
    """Return the user's arguments, with the Snakefile and the default config and cores added."""
    parser = argparse.ArgumentParser(prog="halfpint run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
    parser.add_argument("--config", "-C", nargs="+", default=[])
    parser.add_argument("--profile", action="append", default=[])
    args, arguments = parser.parse_known_args(argv)

    # Snakemake would take the `all` of `--configfile x.yaml all` for a file.
    targets = [word for word in args.configfile + args.config if word in all_targets]
    overrides = [word for word in args.config if word not in targets]
    files = config_files([Path(word) for word in args.configfile if word not in targets])

    for profile in args.profile:
        arguments += ["--profile", find_profile(profile)]
    if overrides:
        arguments += ["--config", *overrides]
    if files:
        arguments += ["--configfile", *map(str, files)]
    # `--cores` would cap a cluster job's CPUs too. If the user gives it, theirs is later, and wins.
    cores = [] if args.profile else ["--cores=all"]
    return [*cores, f"--snakefile={WORKFLOW / 'Snakefile'}", *targets, *arguments]


def _has_output_options(args: argparse.Namespace) -> bool:
    """Return whether an option, here or in a profile, is about what Snakemake prints."""
    options = (
        args.dryrun,
        args.touch,
        args.printshellcmds,
        args.verbose,
        args.debug_dag,
        args.logger,
    )
    return any(options) or args.quiet is not None or args.executor in ("dryrun", "touch")
