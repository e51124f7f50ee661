"""Run the `halfpint` command. Only the module of the subcommand is imported, for a fast start.

That module is the one of the same name in this package, or else in `halfpint.stages`. Its
docstring is its help, and its `main` takes the arguments.
"""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from time import monotonic

from halfpint import __version__
from halfpint.pipeline import PLAN_VARIABLE
from halfpint.stages import STAGES
from halfpint.utils.errors import HalfpintError, describe_error
from halfpint.utils.logging import info

COMMANDS = {
    "init": "write a config for your corpus files",
    "run": "run the workflow, from a corpus to a report",
    "estimate": "predict a run's time, memory and disk",
    "status": "show which stages are done, running or stale",
    **{name: STAGES[name] for name in ("translate", "binarize", "export")},
    "serve": "serve models over HTTP, with LibreTranslate's API",
    "evaluate": "score models and ready translations on a test set",
    "import": "convert a Marian or Bergamot model to a halfpint model file",
    "inspect": "explain a model file",
}
WORKFLOW_COMMANDS = {name: summary for name, summary in STAGES.items() if name not in COMMANDS} | {
    "job": "run a job's command, log it, and record what it made",
    "launch": "run a training in several processes",
    "trial": "time some jobs on a sample, for `estimate`",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return its exit status. An expected error becomes one message."""
    if argv is None:  # The process is ours, and not that of a program that calls us.
        _collect_garbage_less_often()
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' text may not fit their locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    name = _top_parser().parse_args(arguments[:1]).command
    is_job = PLAN_VARIABLE in os.environ and name != "job"
    started = monotonic()
    if is_job and name in WORKFLOW_COMMANDS:  # A job's log says where it ran, and for how long.
        info(f"halfpint {__version__} on {os.uname().nodename}, with sys.prefix {sys.prefix}")
    package = "cli" if find_spec(f"halfpint.cli.{name}") else "stages"
    try:
        import_module(f"halfpint.{package}.{name}").main(arguments[1:])
        sys.stdout.flush()  # Now, while a closed pipe can still be caught.
    except ModuleNotFoundError as missing:  # As in an install that only translates.
        info(f"error: this needs {missing.name}. Run pip install again, without --no-deps.")
        return 1
    except BrokenPipeError:
        # The reader has exited, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # A shell's status for SIGPIPE.
    except (HalfpintError, OSError) as error:
        info(f"error: {describe_error(error)}")
        return 1
    except KeyboardInterrupt:
        return 130  # A shell's status for SIGINT.
    if is_job:
        info(f"took {monotonic() - started:.2f} s")
    return 0


def _collect_garbage_less_often() -> None:
    """Run the cycle collector rarely, and not at exit.

    PyTorch and Snakemake create many lasting objects as they are imported. Scanning those again
    and again takes over a quarter of a short job's time.
    """
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def _top_parser() -> argparse.ArgumentParser:
    def listing(title: str, commands: dict[str, str]) -> str:
        return "\n".join([title, *(f"  {name:<11}{summary}" for name, summary in commands.items())])

    commands = listing("commands:", COMMANDS)
    stages = listing("stages, which the workflow calls:", WORKFLOW_COMMANDS)
    parser = argparse.ArgumentParser(
        prog="halfpint",
        usage="halfpint COMMAND [--help] ...",
        description="Small, fast translation models for CPUs.",
        epilog=f"{commands}\n\n{stages}\n\nexample:\n  halfpint init memory.tmx && halfpint run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"halfpint {__version__}")
    parser.add_argument(
        "command", choices=[*COMMANDS, *WORKFLOW_COMMANDS], metavar="COMMAND", help="see below"
    )
    return parser
