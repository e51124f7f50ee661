"""The `Engine` protocol on PyTorch."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import (
    Dtype,
    Hypothesis,
    Ids,
    Result,
    map_length_batches,
    max_output_length,
)
from halfpint.inference.search import beam_search, greedy
from halfpint.models.quantization import build_inference_model
from halfpint.models.transformer import DecoderState, PaddedBatch, Transformer


class TorchEngine:
    name = "torch"
    kernel = f"pytorch-{torch.backends.cpu.get_cpu_capability().lower()}"

    def __init__(self, model: ModelFile, dtype: Dtype, threads: int, device: str = "cpu") -> None:
        self._device = torch.device(device)
        self.model = build_inference_model(model, dtype).to(self._device)
        self._shortlist = model.shortlist
        self._threads = threads
        self.emulates_bf16 = dtype == "bf16"

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return [own[0] for own in self.n_best(sources, batch_size=batch_size, beam=beam)]
        return self._search(sources, batch_size, partial(greedy, scores=scores))

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        return self._search(sources, batch_size, partial(beam_search, beam=beam))

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(batch: list[int]) -> list[list[float]]:
            target = self._padded(targets, batch)
            logits = self.model.embedding(self.model(self._padded(sources, batch), target))
            chosen = logits.log_softmax(dim=1).gather(1, target.ids[target.mask][:, None])[:, 0]
            return [
                part.tolist() for part in chosen.split([len(targets[index]) for index in batch])
            ]

        with self._inference():
            return map_length_batches(sources, batch_size, score)

    def share_out(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        return process(list(range(len(items))))  # It pads, so it needs to sort by pieces itself.

    def _search(
        self,
        sources: Sequence[Ids],
        batch_size: int,
        search: Callable[[Transformer, DecoderState, list[int]], list[Result]],
    ) -> list[Result]:
        def process(batch: list[int]) -> list[Result]:
            state = self.model.encode(self._padded(sources, batch))
            if self._shortlist:
                allowed = np.stack([self._shortlist.allowed(sources[index]) for index in batch])
                state.forbidden = torch.from_numpy(~allowed).to(self._device)
            return search(self.model, state, [max_output_length(sources[index]) for index in batch])

        with self._inference():
            return map_length_batches(sources, batch_size, process)

    def _padded(self, sentences: Sequence[Ids], batch: list[int]) -> PaddedBatch:
        return PaddedBatch.of([sentences[index] for index in batch], self._device)

    @contextmanager
    def _inference(self) -> Iterator[None]:
        # PyTorch's thread count is global: leave it as the calling program had it.
        callers_threads = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            with torch.inference_mode(), torch.autocast(self._device.type, enabled=False):
                yield
        finally:
            torch.set_num_threads(callers_threads)
