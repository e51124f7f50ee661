"""Find the config and the profile, in the same way for `run`, `status` and `estimate`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from halfpint.config.loading import read_yaml
from halfpint.pipeline import WORKFLOW
from halfpint.utils.errors import HalfpintError

if TYPE_CHECKING:
    from halfpint.pipeline.plan import Plan

LOCAL_CONFIG = Path("config.yaml")


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", type=Path, nargs="+", metavar="FILE", help="default: config.yaml"
    )
    parser.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE")


def plan_from_options(args: argparse.Namespace) -> "Plan":
    """Plan the run that `add_config_options`' options describe, without writing anything."""
    from snakemake.cli import parse_config  # These two are slow to import.

    from halfpint.pipeline.plan import Plan

    try:
        overrides = parse_config(args.config)
    except ValueError as error:
        raise HalfpintError(f"--config: {error}") from None
    files = [path.absolute() for path in config_files(args.configfile)]
    return Plan.make(files, overrides, write_caches=False)


def config_files(files: list[Path] | None) -> list[Path]:
    """Return the files, or by default ./config.yaml if it exists, once they are valid YAML."""
    files = files or ([LOCAL_CONFIG] if LOCAL_CONFIG.is_file() else [])
    for file in files:
        read_yaml(file)  # Snakemake reads it before the workflow does, and its error has no line.
    return files


def find_profile(profile: str) -> str:
    """Return the path of the packaged profile of this name, unless the user has one there."""
    packaged = WORKFLOW / profile
    return str(packaged) if packaged.is_dir() and not Path(profile).exists() else profile
