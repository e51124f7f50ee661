"""What `halfpint run` adds to the user's arguments for Snakemake."""

import argparse
from pathlib import Path
from typing import Any

from halfpint.config.loading import read_yaml
from halfpint.pipeline import WORKFLOW
from halfpint.utils.errors import HalfpintError

LOCAL_CONFIG = Path("config.yaml")
TARGETS = (
    "corpus",
    "vocab",
    "teacher",
    "distill",
    "student",
    "finetune",
    "binarize",
    "translate",
    "evaluate",
    "all",
)


def snakemake_arguments(argv: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(prog="halfpint run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
    parser.add_argument("--config", "-C", nargs="+", default=[])
    parser.add_argument("--profile", action="append", default=[])
    known, arguments = parser.parse_known_args(argv)

    # Snakemake would take the `all` of `--configfile x.yaml all` for a file.
    targets = [word for word in known.configfile + known.config if word in TARGETS]
    overrides = [word for word in known.config if word not in TARGETS]
    configs = [Path(word) for word in known.configfile if word not in TARGETS]
    configs = _config_files(configs)

    for profile in known.profile:
        arguments += ["--profile", find_profile(profile)]
    if overrides:
        arguments += ["--config", *overrides]
    if configs:
        arguments += ["--configfile", *map(str, configs)]
    # A cluster job's CPUs would be capped by `--cores` too. The user's own comes later, and wins.
    cores = [] if known.profile else ["--cores=all"]
    return [*cores, f"--snakefile={WORKFLOW / 'Snakefile'}", *targets, *arguments]


def find_profile(profile: str) -> str:
    packaged = WORKFLOW / profile
    return str(packaged) if packaged.is_dir() and not Path(profile).exists() else profile


def add_config_options(parser: argparse.ArgumentParser) -> None:
    """For the commands that look at a run: they take its config as `halfpint run` does."""
    parser.add_argument(
        "--configfile",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="default: config.yaml",
    )
    parser.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE")


def given_config(args: argparse.Namespace) -> tuple[list[Path], dict[str, Any]]:
    from snakemake.cli import parse_config  # Slow to import.

    try:
        overrides = parse_config(args.config)
    except ValueError as error:
        raise HalfpintError(f"--config: {error}") from None
    return [path.absolute() for path in _config_files(args.configfile)], overrides


def _config_files(given: list[Path]) -> list[Path]:
    files = given or ([LOCAL_CONFIG] if LOCAL_CONFIG.is_file() else [])
    for file in files:
        read_yaml(file)  # Snakemake reads it before the workflow does, and names no line.
    return files
