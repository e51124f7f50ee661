"""Coordinate the ranks that train one model: this process alone, or all that torchrun started."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar, cast

import torch
from torch import distributed

from halfpint.utils.errors import HalfpintError

INIT_METHOD_VARIABLE = "HALFPINT_MEETING"  # `halfpint launch` sets a file:// URL, to need no port.
TIMEOUT = timedelta(hours=6)  # The other ranks wait while the main rank validates.

Result = TypeVar("Result")


@dataclass(frozen=True)
class DistributedContext:
    """Run collective operations over all ranks. The default is a single process."""

    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        """Return whether this is rank 0, which alone validates, writes files and logs."""
        return self.rank == 0

    def all_reduce(self, values: torch.Tensor) -> torch.Tensor:
        """Sum `values` over all ranks in place, and return them."""
        if self.world_size > 1:
            with _explain_lost_rank():
                distributed.all_reduce(values)
        return values

    def broadcast(self, tensors: Iterable[torch.Tensor]) -> None:
        """Overwrite `tensors` with those of the main rank."""
        if self.world_size > 1:
            with _explain_lost_rank():
                for tensor in tensors:
                    distributed.broadcast(tensor.detach(), src=0)

    def any(self, flag: bool, device: torch.device) -> bool:
        """Return whether the flag is set on any rank."""
        if self.world_size == 1:
            return flag
        return bool(self.all_reduce(torch.full((), float(flag), device=device)).item())

    def run_on_main(self, function: Callable[[], Result]) -> Result:
        """Call `function` on the main rank while the others wait, and return its result on all."""
        results: list[Any] = [function() if self.is_main else None]
        if self.world_size > 1:
            with _explain_lost_rank():
                distributed.broadcast_object_list(results)
        return cast(Result, results[0])


@contextmanager
def process_group(device: torch.device) -> Iterator[DistributedContext]:
    """Join torchrun's process group, if there is one, and silence stderr on all ranks but 0.

    The group has to be freed afterwards: a gloo thread that is still running when Python exits can
    abort the process.
    """
    if (world_size := int(os.environ.get("WORLD_SIZE", 1))) == 1:
        yield DistributedContext()
        return
    ranks = DistributedContext(int(os.environ["RANK"]), world_size)
    backend = "nccl" if device.type == "cuda" else "gloo"
    init_method = os.environ.get(INIT_METHOD_VARIABLE)
    # Some default arguments in here hold any group that exists, and torch.optim imports it later.
    import_module("torch._dynamo")
    distributed.init_process_group(backend, init_method, TIMEOUT, world_size, ranks.rank)
    try:
        with nullcontext() if ranks.is_main else redirect_stderr(io.StringIO()):
            yield ranks
    except BaseException:
        if backend == "gloo":  # NCCL could wait for the ranks that have not failed.
            distributed.destroy_process_group()
        raise
    distributed.destroy_process_group()


@contextmanager
def _explain_lost_rank() -> Iterator[None]:
    """Turn the `RuntimeError` of a failed collective operation into a message for the user."""
    try:
        yield
    except RuntimeError as error:
        raise HalfpintError(
            f"another process of this training has ended, or cannot be reached.\n  {error}"
        ) from None
