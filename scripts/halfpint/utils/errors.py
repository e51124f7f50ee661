"""Define the exception that commands print as a message, with no traceback."""


class HalfpintError(Exception):
    """Report an error that the user can fix. The message names the cause and the remedy."""
