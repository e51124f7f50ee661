"""Recognize running out of memory, which each library reports in its own way."""

from collections.abc import Iterator
from contextlib import contextmanager

from halfpint.utils.errors import HalfpintError

_MESSAGES = ("can't allocate memory", "bad_alloc", "out of memory")


def is_out_of_memory(error: Exception) -> bool:
    is_named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return is_named or any(message in str(error) for message in _MESSAGES)


@contextmanager
def explaining_out_of_memory(activity: str, remedy: str = "") -> Iterator[None]:
    """Turn running out of memory into one message, where no smaller batch could help."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise HalfpintError(
            f"out of memory while {activity}. Give the job more memory, or choose a smaller "
            f"model. A checkpoint that was saved is kept. {remedy}".rstrip()
        ) from None
