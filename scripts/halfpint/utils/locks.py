"""File locks, which the kernel releases however their process ends."""

import fcntl
from pathlib import Path
from typing import IO

from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info


def acquire_lock(path: Path, *, wait: bool) -> IO[bytes]:
    """Hold a lock until the returned file closes or the process dies, however it dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    holder = path.open("ab")
    try:
        fcntl.flock(holder, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        holder.close()
        raise
    except OSError as error:
        holder.close()
        raise HalfpintError(
            f"cannot lock {path}: {error.strerror}. Run in a folder whose file system has flock."
        ) from None
    return holder


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as probe:
            fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def lock_file(path: Path) -> Path:
    return path.with_suffix(".lock")


def exclusive_write_lock(path: Path) -> IO[bytes]:
    """A job can outlive its Snakemake. The next one waits for it, and finds the work done."""
    try:
        return acquire_lock(lock_file(path), wait=False)
    except BlockingIOError:
        info(f"waiting for another job that is writing {path}")
        return acquire_lock(lock_file(path), wait=True)
