"""Define the exception that commands print as a message, with no traceback."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class HalfpintError(Exception):
    """Report an error that the user can fix. The message names the cause and the remedy."""


def describe_error(error: HalfpintError | OSError) -> str:
    """Return the message for an error that needs no traceback."""
    if isinstance(error, HalfpintError):
        return str(error)
    path = error.filename2 or error.filename
    problem = f"{path}: {error.strerror}" if path else error
    return f"{problem}.{' Make room, and run it again.' if error.errno in DISK_FULL else ''}"
