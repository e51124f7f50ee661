"""Share this machine's GPUs among the jobs of a local run, as a cluster's scheduler would."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from halfpint.utils.locks import acquire_lock
from halfpint.utils.logging import info

LOCKS_VARIABLE = "HALFPINT_GPU_LOCKS"  # A local run sets it to a folder of lock files.
POLL_SECONDS = 0.5

_claims = ExitStack()  # It is never closed: the locks last as long as the process.


def visible_gpus() -> list[str]:
    """Return the GPUs as CUDA_VISIBLE_DEVICES names them, without initializing CUDA."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in map(str.strip, listed.split(",")) if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if result.returncode else result.stdout.split()


def claim_gpus(count: int) -> None:
    """In a local run, wait for GPUs that no other job has, and hide the rest from this process.

    Call it before CUDA is initialized. Later calls, and those of child processes, do nothing.
    """
    folder = os.environ.pop(LOCKS_VARIABLE, None)
    if not folder or count > len(gpus := visible_gpus()):  # The job then reports what it lacks.
        return
    # One job claims at a time. Otherwise two could each hold half of what both need.
    with acquire_lock(Path(folder, "claiming.lock"), wait=True):
        claimed = _claim_free(Path(folder), gpus, count)
        if len(claimed) < count:
            info("waiting for another job to release a GPU")
        while len(claimed) < count:
            time.sleep(POLL_SECONDS)
            claimed += _claim_free(Path(folder), gpus, count - len(claimed))
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(claimed)


def _claim_free(folder: Path, gpus: list[str], count: int) -> list[str]:
    """Lock and return up to `count` of the GPUs that are not locked."""
    claimed: list[str] = []
    for gpu in gpus:
        if len(claimed) < count:
            with suppress(BlockingIOError):
                _claims.enter_context(acquire_lock(folder / f"{gpu}.lock", wait=False))
                claimed.append(gpu)
    return claimed
