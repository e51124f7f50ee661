"""The exception that commands show as a message, with no traceback."""


class HalfpintError(Exception):
    """A fault that the user can mend. Its message names the culprit and the remedy."""
