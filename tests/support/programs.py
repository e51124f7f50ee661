"""Build command lines that stand in for a user's teacher program."""

import json
import shlex
import sys


def python_command(code):
    return [sys.executable, "-X", "utf8", "-c", f"import sys\n{code}"]


def lookup_command(path, pairs):
    """Return a shell command that translates the sources of `pairs`, which it keeps at `path`."""
    path.write_text(json.dumps(dict(pairs)))
    code = f"""import json
table = json.load(open({path.name!r}))
print(*(table.get(line.strip(), "Das ist neu.") for line in sys.stdin), sep="\\n")"""
    return shlex.join(python_command(code))
