"""How halfpint talks to its user. Everything goes to stderr: stdout is for results."""

import sys


class HalfpintError(Exception):
    """A fault that the user can mend. Its message names the culprit and the remedy."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")
