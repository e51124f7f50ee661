"""The processes that train one model: this one alone, or all that torchrun started."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from halfpint.utils.errors import HalfpintError

MEETING_VARIABLE = "HALFPINT_MEETING"  # From `halfpint launch`: a file, in place of a port.
PATIENCE = timedelta(hours=6)  # The others wait while the leader validates.

Result = TypeVar("Result")


@dataclass(frozen=True)
class DistributedContext:
    own: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone validates, writes and talks."""
        return self.own == 0

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        if self.count > 1:
            with together():
                distributed.all_reduce(values)
        return values

    def by_leader(self, work: Callable[[], Result]) -> Result:
        """The others wait, and get its result."""
        parcel: list[Any] = [work() if self.leads else None]
        if self.count > 1:
            with together():
                distributed.broadcast_object_list(parcel)
        result: Result = parcel[0]
        return result


@contextmanager
def process_group(device: torch.device) -> Iterator[DistributedContext]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext()
        return
    ranks = DistributedContext(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        os.environ.get(MEETING_VARIABLE),
        PATIENCE,
        ranks.count,
        ranks.own,
    )
    with nullcontext() if ranks.leads else redirect_stderr(io.StringIO()):
        yield ranks
    distributed.destroy_process_group()


@contextmanager
def together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise HalfpintError(
            f"another process of this training has ended, or cannot be reached.\n  {error}"
        ) from None
