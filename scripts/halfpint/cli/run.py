"""Run the workflow from any folder. Results go to results/NAME/ under that folder.

The defaults are the target `all`, all local cores, and ./config.yaml (or the demo, if there is no
such file). --verbose prints Snakemake's job blocks and every job's output, instead of the progress
display. All other arguments are passed to Snakemake.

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
from halfpint.pipeline.display import ProgressDisplay
from halfpint.pipeline.job import job_types


def main(argv: list[str]) -> None:
    targets = list(dict.fromkeys(name for job_type in job_types() for name in job_type.targets))
    if {"-h", "--help"} & set(argv):
        description = str(__doc__).format(targets=" ".join(targets))
        command_parser(__name__, description).parse_args(["--help"])
    snakemake_argv = _snakemake_argv([word for word in argv if word != "--verbose"], targets)
    display = ProgressDisplay()
    try:
        succeeded = _run_snakemake(snakemake_argv, None if "--verbose" in argv else display)
    except OSError:
        raise
    except Exception as error:  # Snakemake's own `main` reports its errors in this way.
        print_exception(error)
        succeeded = False
    finally:
        display.stop()
    if not succeeded:
        sys.exit(1)


def _run_snakemake(argv: list[str], display: ProgressDisplay | None) -> bool:
    """Run Snakemake in this process, so that signals reach it. Return whether it succeeded."""
    parser_output = io.StringIO()  # A usage error, or a note on the profiles in use.
    try:
        with redirect_stderr(parser_output):
            parser, args = snakemake.parse_args(argv)
        if display and not _asks_for_snakemake_output(args):
            display.install()
            parser_output.truncate(0)  # Parsing succeeded, so this only drops the note.
    finally:
        sys.stderr.write(parser_output.getvalue())
    return bool(snakemake.args_to_api(args, parser))


def _snakemake_argv(argv: list[str], all_targets: list[str]) -> list[str]:
    """Return the user's arguments, with the Snakefile and the default config and cores added."""
    parser = argparse.ArgumentParser(prog="halfpint run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
    parser.add_argument("--config", "-C", nargs="+", default=[])
    parser.add_argument("--profile", action="append", default=[])
    args, forwarded = parser.parse_known_args(argv)

    # In `--configfile x.yaml all`, the option swallows the target `all`. Move targets to the front.
    targets = [word for word in args.configfile[1:] if _is_target(word, all_targets)]
    targets += [word for word in args.config if "=" not in word]
    overrides = [word for word in args.config if word not in targets]
    files = config_files([Path(word) for word in args.configfile if word not in targets])

    for profile in args.profile:
        forwarded += ["--profile", find_profile(profile)]
    if overrides:
        forwarded += ["--config", *overrides]
    if files:
        forwarded += ["--configfile", *map(str, files)]
    # A profile may submit to a cluster, where `--cores` would cap every job's CPUs.
    default_cores = [] if args.profile else ["--cores=all"]  # The user's comes later, and wins.
    return [*default_cores, f"--snakefile={WORKFLOW / 'Snakefile'}", *targets, *forwarded]


def _is_target(word: str, all_targets: list[str]) -> bool:
    """Return whether a word after the first config file is a target, a rule or a result's path."""
    if Path(word).suffix in (".yaml", ".yml"):
        return False
    return word in all_targets or not Path(word).is_file()


def _asks_for_snakemake_output(args: argparse.Namespace) -> bool:
    """Return whether an option such as --dry-run needs Snakemake's output, not the display."""
    runs_no_job = args.dryrun or args.touch or args.executor in ("dryrun", "touch")
    prints_more = args.printshellcmds or args.verbose or args.debug_dag or args.logger
    return bool(runs_no_job or prints_more or args.quiet is not None)
