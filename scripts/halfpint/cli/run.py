"""Run the workflow from any folder. Results go to results/NAME/ under it.

Every argument goes to Snakemake. By default the target is `all`, on all local cores, and the
config is ./config.yaml, or the demo's if there is none.

targets: corpus vocab teacher distill student finetune binarize translate evaluate all

examples:
  halfpint run
  halfpint run --configfile my.yaml
  halfpint run student --configfile my.yaml --dry-run
  halfpint run --configfile my.yaml --forcerun finetune_student
  halfpint run --configfile my.yaml --profile profiles/slurm
"""

import os
import sys

from halfpint.cli.arguments import command_parser
from halfpint.pipeline.launch import snakemake_arguments


def main(argv: list[str]) -> None:
    if {"-h", "--help"} & set(argv):
        command_parser(__name__, __doc__).parse_args(["--help"])
    # -P keeps the user's own scripts, such as a tokenize.py, from shadowing modules.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *snakemake_arguments(argv)])
