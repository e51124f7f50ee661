"""The `halfpint` command. It imports only the subcommand that was asked for."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from time import monotonic

from halfpint import __version__
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
COMMANDS = {
    "init": "write a config for your own files",
    "run": "run the workflow, from a corpus to a report",
    "estimate": "predict a run's time, memory and disk",
    "status": "show which stages are done, running or stale",
    "translate": "translate stdin to stdout",
    "binarize": "round an fp32 model to 8 or 4 bits",
    "inspect": "explain a model file",
    "export": "write a model for Bergamot, Marian or CTranslate2",
    "import": "read a model of Marian or Bergamot",
}
STAGES = {
    "corpus": "clean the corpus",
    "vocab": "learn the vocabulary",
    "encode": "turn the training pairs into ids",
    "copy": "bring a given model, or its vocabulary, into the run",
    "teacher": "describe, fine-tune, test or time a teacher",
    "distill": "have a teacher translate one shard",
    "merge": "join and filter a teacher's shards",
    "mix": "mix, augment and encode a student's data",
    "train": "train or fine-tune a model",
    "launch": "run a training in several processes",
    "shortlist": "build a shortlist, and keep it if it costs no quality",
    "time": "measure a model's speed and memory",
    "report": "score the translations and write the summary",
    "lookup": "find each test sentence's closest training pair",
    "page": "write the report's page, its verdict and the model cards",
    "gates": "fail if a model is outside the config's limits",
    "trial": "time one stage on a sample, for `estimate`",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' text may not fit their locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    name = _top_parser().parse_args(arguments[:1]).command
    is_job, started = "HALFPINT_PLAN" in os.environ, monotonic()
    if is_job and name in STAGES:  # A job's log says where it ran, and for how long.
        info(f"halfpint {__version__} on {os.uname().nodename}, with sys.prefix {sys.prefix}")
    try:
        import_module(f"halfpint.cli.{name}").main(arguments[1:])
        sys.stdout.flush()  # While a closed pipe can still be caught.
    except HalfpintError as error:
        info(f"error: {error}")
        return 1
    except ModuleNotFoundError as missing:  # As in an install that only translates.
        info(f"error: this needs {missing.name}. Run pip install again, without --no-deps.")
        return 1
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = error.filename2 or error.filename
        problem = f"{place}: {error.strerror}" if place else error
        remedy = " Make room, and run it again." if error.errno in NO_ROOM else ""
        info(f"error: {problem}.{remedy}")
        return 1
    except KeyboardInterrupt:
        return 130
    if is_job:
        info(f"took {monotonic() - started:.2f} s")
    return 0


def _top_parser() -> argparse.ArgumentParser:
    def listing(title: str, commands: dict[str, str]) -> str:
        return "\n".join([title, *(f"  {name:<11}{purpose}" for name, purpose in commands.items())])

    commands = listing("commands:", COMMANDS)
    stages = listing("stages, which the workflow calls:", STAGES)
    parser = argparse.ArgumentParser(
        prog="halfpint",
        usage="halfpint COMMAND [--help] ...",
        description="Small, fast translation models for CPUs.",
        epilog=f"{commands}\n\n{stages}\n\nexample:\n  halfpint init memory.tmx && halfpint run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"halfpint {__version__}")
    parser.add_argument(
        "command", choices=[*COMMANDS, *STAGES], metavar="COMMAND", help="see below"
    )
    return parser
