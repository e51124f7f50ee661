"""Build command lines that stand in for a user's teacher program."""

import sys


def python_command(code):
    return [sys.executable, "-X", "utf8", "-c", f"import sys\n{code}"]
