"""The `Engine` protocol on PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from halfpint.decoding.search import beam_search, greedy
from halfpint.engine import Dtype, Hypothesis, Ids, in_batches, output_limit
from halfpint.model.quantized import frozen
from halfpint.model.transformer import Padded
from halfpint.modelfile import ModelFile


class TorchEngine:
    name = "torch"

    def __init__(self, model: ModelFile, dtype: Dtype, threads: int, device: str = "cpu") -> None:
        self._device = torch.device(device)
        self._model = frozen(model, dtype).to(self._device)
        self._threads = threads
        self.kernel = f"pytorch-{torch.backends.cpu.get_cpu_capability().lower()}"
        self.emulates_bf16 = dtype == "bf16"

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        def search(batch: list[int]) -> list[Hypothesis]:
            state = self._model.encode(self._padded(sources, batch))
            limits = [output_limit(sources[index]) for index in batch]
            if beam == 1:
                return greedy(self._model, state, limits, scores)
            return beam_search(self._model, state, limits, beam)

        with self._inference():
            return in_batches(sources, batch_size, search)

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(batch: list[int]) -> list[list[float]]:
            target = self._padded(targets, batch)
            logits = self._model.embedding(self._model(self._padded(sources, batch), target))
            chosen = logits.log_softmax(dim=1).gather(1, target.ids[target.mask][:, None])[:, 0]
            return [
                part.tolist() for part in chosen.split([len(targets[index]) for index in batch])
            ]

        with self._inference():
            return in_batches(sources, batch_size, score)

    def _padded(self, sentences: Sequence[Ids], batch: list[int]) -> Padded:
        return Padded.of([sentences[index] for index in batch], self._device)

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
