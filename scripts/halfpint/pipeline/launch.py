"""What `halfpint run` adds to the user's arguments for Snakemake."""

import argparse
from pathlib import Path

from halfpint.config.loading import read_yaml
from halfpint.pipeline import WORKFLOW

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
    if not configs and LOCAL_CONFIG.is_file():
        configs = [LOCAL_CONFIG]
    for config in configs:
        read_yaml(config)  # Snakemake reads it before the workflow does, and names no line.

    for profile in known.profile:
        packaged = WORKFLOW / profile
        arguments += [
            "--profile",
            str(packaged) if packaged.is_dir() and not Path(profile).exists() else profile,
        ]
    if overrides:
        arguments += ["--config", *overrides]
    if configs:
        arguments += ["--configfile", *map(str, configs)]
    # A cluster job's CPUs would be capped by `--cores` too. The user's own comes later, and wins.
    cores = [] if known.profile else ["--cores=all"]
    return [*cores, f"--snakefile={WORKFLOW / 'Snakefile'}", *targets, *arguments]
