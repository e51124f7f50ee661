"""Implement the `Engine` protocol in PyTorch, as the reference for the native engine."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from halfpint.formats.model_file import ModelFile
from halfpint.inference import engine
from halfpint.inference.engine import (
    Dtype,
    Hypothesis,
    Ids,
    Result,
    Trace,
    TracedHypothesis,
    map_length_batches,
)
from halfpint.inference.search import Step, beam_search, greedy
from halfpint.models.ensemble import Ensemble
from halfpint.models.quantization import build_inference_model
from halfpint.models.transformer import DecoderState, PaddedBatch


class TorchEngine:
    """A `TorchEngine` decodes padded batches, on the CPU or a GPU.

    `others` are the other members of an ensemble, which have the model's vocabulary.
    """

    name = "torch"
    kernel = f"pytorch-{torch.backends.cpu.get_cpu_capability().lower()}"

    def __init__(
        self,
        model: ModelFile,
        dtype: Dtype,
        threads: int,
        device: torch.device | str = "cpu",
        others: Sequence[ModelFile] = (),
    ) -> None:
        self._device = torch.device(device)
        members = [build_inference_model(file, dtype).to(self._device) for file in (model, *others)]
        self.model, self._ensemble = members[0], Ensemble(members)
        self._shortlist = None if others else model.shortlist
        self._threads = threads
        self.emulates_bf16 = dtype == "bf16"

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return [n_best[0] for n_best in self.n_best(sources, batch_size=batch_size, beam=beam)]
        return [
            best for best, _ in self._search(sources, batch_size, partial(greedy, scores=scores))
        ]

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        n_bests = self._search(sources, batch_size, partial(beam_search, beam=beam))
        return [[hypothesis for hypothesis, _ in n_best] for n_best in n_bests]

    def traced_n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[list[TracedHypothesis]]:
        if beam > 1:
            n_bests = self._search(
                sources, batch_size, partial(beam_search, beam=beam, traces=True)
            )
        else:
            search = partial(greedy, scores=scores, traces=True)
            n_bests = [[best] for best in self._search(sources, batch_size, search)]
        return [
            [
                (hypothesis, _to_trace(steps[: len(hypothesis.ids)], source))
                for hypothesis, steps in n_best
            ]
            for source, n_best in zip(sources, n_bests, strict=True)
        ]

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(batch: list[int]) -> list[list[float]]:
            target = self._pad(targets, batch)
            logits = self._ensemble.logits(self._pad(sources, batch), target)
            log_probs = logits.log_softmax(dim=1).gather(1, target.flat_ids[:, None])[:, 0]
            lengths = [len(targets[index]) for index in batch]
            return [sentence.tolist() for sentence in log_probs.split(lengths)]

        with self._inference_mode():
            return map_length_batches(sources, batch_size, score)

    def map_batches(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        return process(list(range(len(items))))  # To pad little, `_search` sorts all by tokens.

    def _search(
        self,
        sources: Sequence[Ids],
        batch_size: int,
        search: Callable[[Ensemble, DecoderState, list[int]], list[Result]],
    ) -> list[Result]:
        """Encode `sources` in batches of similar length, and run `search` on each batch."""

        def process(batch: list[int]) -> list[Result]:
            state = self._ensemble.encode(self._pad(sources, batch))
            state.forbidden = self._forbidden(sources, batch)
            max_lengths = [engine.max_output_length(sources[index]) for index in batch]
            return search(self._ensemble, state, max_lengths)

        with self._inference_mode():
            return map_length_batches(sources, batch_size, process)

    def _forbidden(self, sources: Sequence[Ids], batch: list[int]) -> torch.Tensor | None:
        """Return a mask of the pieces outside each source's shortlist, if there is one."""
        if not self._shortlist:
            return None
        allowed = np.stack([self._shortlist.allowed(sources[index]) for index in batch])
        return torch.from_numpy(~allowed).to(self._device)

    def _pad(self, sentences: Sequence[Ids], batch: list[int]) -> PaddedBatch:
        return PaddedBatch.from_ids([sentences[index] for index in batch], self._device)

    @contextmanager
    def _inference_mode(self) -> Iterator[None]:
        """Turn off gradients and autocast. Set the global thread count, and restore it after."""
        previous_threads = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            with torch.inference_mode(), torch.autocast(self._device.type, enabled=False):
                yield
        finally:
            torch.set_num_threads(previous_threads)


def _to_trace(steps: list[Step], source: Ids) -> Trace:
    alignment = np.array([step.alignment[: len(source)] for step in steps], dtype=np.float32)
    return Trace([step.log_prob for step in steps], alignment)
