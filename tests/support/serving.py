"""Start `halfpint serve` on a free port of the loopback interface."""

import subprocess
from contextlib import contextmanager

from helpers import BIN, environment


@contextmanager
def serving(*arguments, program=BIN / "halfpint"):
    """Yield the server's process, whose `url` is its address."""
    command = [program, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
            assert first_line.startswith("serving at http://127.0.0.1:"), first_line
            process.url = first_line.split()[-1]
            yield process
        finally:
            process.kill()
