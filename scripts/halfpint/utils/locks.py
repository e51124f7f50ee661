"""Lock files with flock, which the kernel releases however the process ends."""

import fcntl
from pathlib import Path
from typing import IO

from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info


def acquire_lock(path: Path, *, wait: bool) -> IO[bytes]:
    """Lock `path` until the returned file closes. If it is held, wait or raise BlockingIOError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            raise
        raise HalfpintError(
            f"cannot lock {path}: {error.strerror}. Run in a folder whose file system has flock."
        ) from None
    return file


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as probe:
            fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, BlockingIOError) as error:
        return isinstance(error, BlockingIOError)
    return False


def lock_file(path: Path) -> Path:
    return path.with_suffix(".lock")


def exclusive_write_lock(path: Path) -> IO[bytes]:
    """Lock `path` for writing, after waiting for any job that outlived its Snakemake run."""
    try:
        return acquire_lock(lock_file(path), wait=False)
    except BlockingIOError:
        info(f"waiting for another job that is writing {path}")
        return acquire_lock(lock_file(path), wait=True)
