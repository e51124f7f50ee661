"""Log messages to stderr, because stdout is for results."""

import sys


def info(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    info(f"warning: {message}")
