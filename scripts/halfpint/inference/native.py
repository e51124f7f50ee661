"""Wrap the C++ engine. Its batches run on a thread pool, with the GIL released."""

import os
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from itertools import starmap
from types import ModuleType
from typing import Any

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Dtype, Hypothesis, Ids, Result, best_first, max_output_length
from halfpint.inference.thread_pool import is_worker, map_on_threads, poll
from halfpint.inference.weights import weights_for
from halfpint.utils.errors import HalfpintError

EXTENSION = "halfpint.inference._native"
MAX_HYPOTHESES = 256  # Per batch. More are no faster, and would delay Ctrl-C.
HOW_TO_BUILD = (
    "the native engine is not built. To get it, install a C++17 compiler, "
    "then install halfpint again, with pip's --force-reinstall --no-deps --no-cache-dir."
)


def is_built() -> bool:
    return find_spec(EXTENSION) is not None


def choose_engine(requested: str) -> str:
    """Resolve `auto` to `native` or `torch`. Raise if `native` is requested but not built."""
    if requested == "auto":
        return "native" if is_built() else "torch"
    if requested == "native" and not is_built():
        raise HalfpintError(HOW_TO_BUILD)
    return requested


def load_extension() -> ModuleType:
    return import_module(EXTENSION)


def choose_kernel() -> str:
    """Return this CPU's fastest kernel, or the kernel or family that HALFPINT_KERNEL names."""
    supported: list[str] = load_extension().kernels()
    requested = os.environ.get("HALFPINT_KERNEL") or supported[0]
    for kernel in supported:
        if requested in (kernel, kernel.partition("-")[0]):
            return kernel
    raise HalfpintError(
        f"HALFPINT_KERNEL={requested}: this CPU and build have no such kernel. "
        f"Unset it, or use one of: {', '.join(supported)}."
    )


class NativeEngine:
    """A `NativeEngine` implements the `Engine` protocol in C++.

    `others` are the other members of an ensemble, which have the model's vocabulary.
    """

    name = "native"

    def __init__(
        self, model: ModelFile, dtype: Dtype, threads: int, others: Sequence[ModelFile] = ()
    ) -> None:
        self.kernel = choose_kernel()
        self._threads, self._upsample = threads, model.architecture.upsample
        self._members = tuple(self._load(member, dtype) for member in (model, *others))
        self._extension = load_extension()
        self.emulates_bf16: bool = self._members[0].emulates_bf16

    @property
    def decoder(self) -> Any:
        """Return the C++ object whose methods search."""
        return self._extension.Ensemble(self._members)

    def _load(self, model: ModelFile, dtype: Dtype) -> Any:
        sizes = {key: value for key, value in asdict(model.architecture).items() if key != "type"}
        weights, shortlist = weights_for(model, dtype), model.shortlist
        arrays = (shortlist.first, shortlist.offsets, shortlist.targets) if shortlist else None
        return load_extension().Model(weights, arrays, dtype, self.kernel, **sizes)

    def _max_lengths(self, sources: list[Ids]) -> list[int]:
        return [max_output_length(source, self._upsample) for source in sources]

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return [n_best[0] for n_best in self.n_best(sources, batch_size=batch_size, beam=beam)]

        def search(indices: list[int]) -> list[Hypothesis]:
            batch = [sources[index] for index in indices]
            results = self.decoder.greedy(batch, self._max_lengths(batch), scores, poll)
            return list(starmap(Hypothesis, results))

        return self.map_batches(sources, batch_size, search)

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        def search(indices: list[int]) -> list[list[Hypothesis]]:
            batch = [sources[index] for index in indices]
            beams = self.decoder.beam_search(batch, self._max_lengths(batch), beam, poll)
            return [best_first(starmap(Hypothesis, hypotheses)) for hypotheses in beams]

        return self.map_batches(sources, min(batch_size, MAX_HYPOTHESES // beam or 1), search)

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(indices: list[int]) -> list[list[float]]:
            sides = ([side[index] for index in indices] for side in (sources, targets))
            return list(self.decoder.log_probabilities(*sides, poll))

        return self.map_batches(sources, batch_size, score)

    def map_batches(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        return map_on_threads(items, min(batch_size, MAX_HYPOTHESES), process, self._threads)


class NativeDagEngine(NativeEngine):
    """A `NativeDagEngine` runs a DAG. All its threads share a sentence that comes alone."""

    @property
    def decoder(self) -> Any:
        return self._extension.Dag(self._members[0], 1 if is_worker() else self._threads)
