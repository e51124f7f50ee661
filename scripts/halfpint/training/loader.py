"""Reading and padding the next update's batches while this one computes."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch

from halfpint.training.batching import Batch, Batches
from halfpint.training.distributed import DistributedContext

Loaded = tuple[int, list[Batch]]  # The whole update's target tokens, and this rank's passes.


class Loader:
    def __init__(self, batches: Batches, device: torch.device, ranks: DistributedContext) -> None:
        self.pass_tokens = batches.micro_batch_tokens
        self._batches, self._device, self._ranks = batches, device, ranks
        self._thread = ThreadPoolExecutor(1)
        self._ahead: dict[tuple[int, int], Future[Loaded]] = {}

    def load(self, update: int) -> Loaded:
        wanted, following = (update, self.pass_tokens), (update + 1, self.pass_tokens)
        coming = self._ahead.get(wanted) or self._thread.submit(self._read, *wanted)
        self._ahead = {following: self._thread.submit(self._read, *following)}
        return coming.result()

    def _read(self, update: int, pass_tokens: int) -> Loaded:
        own = self._batches.micro_batches(update, pass_tokens, self._ranks)
        if self._device.type != "cuda":
            return self._batches.target_tokens(update), list(own)
        with torch.cuda.device(self._device):  # A new thread would pin through the first GPU.
            return self._batches.target_tokens(update), [batch.pinned() for batch in own]
