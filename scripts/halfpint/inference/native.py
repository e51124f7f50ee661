"""The C++ engine, as Python sees it. Its batches run on threads, with the GIL released."""

import os
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from itertools import starmap
from types import ModuleType

from halfpint.formats.model_file import ModelFile
from halfpint.inference.engine import Dtype, Hypothesis, Ids, Result, best_first, max_output_length
from halfpint.inference.thread_pool import on_threads, poll
from halfpint.inference.weights import weights_for
from halfpint.utils.errors import HalfpintError

EXTENSION = "halfpint.inference._native"
MAX_HYPOTHESES = 256  # In a batch. More are no faster, and would put off Ctrl-C.
HOW_TO_BUILD = (
    "the native engine is not built. To get it, install a C++17 compiler, "
    "then install halfpint again, with pip's --force-reinstall --no-deps --no-cache-dir."
)


def is_built() -> bool:
    return find_spec(EXTENSION) is not None


def choose_engine(wanted: str) -> str:
    if wanted == "auto":
        return "native" if is_built() else "torch"
    if wanted == "native" and not is_built():
        raise HalfpintError(HOW_TO_BUILD)
    return wanted


def extension() -> ModuleType:
    return import_module(EXTENSION)


def choose_kernel() -> str:
    """The best kernel of this CPU, or of the family that HALFPINT_KERNEL names."""
    supported: list[str] = extension().kernels()
    wanted = os.environ.get("HALFPINT_KERNEL") or supported[0]
    for kernel in supported:
        if wanted in (kernel, kernel.partition("-")[0]):
            return kernel
    raise HalfpintError(
        f"HALFPINT_KERNEL={wanted}: this CPU and build have no such kernel. "
        f"Unset it, or use one of: {', '.join(supported)}."
    )


class NativeEngine:
    name = "native"

    def __init__(self, model: ModelFile, dtype: Dtype, threads: int) -> None:
        self.kernel = choose_kernel()
        self._threads = threads
        shape = asdict(model.architecture)
        del shape["type"]
        weights, own = weights_for(model, dtype), model.shortlist
        lists = (own.first, own.offsets, own.targets) if own else None
        self._model = extension().Model(weights, lists, dtype, self.kernel, **shape)
        self.emulates_bf16: bool = self._model.emulates_bf16

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return [own[0] for own in self.n_best(sources, batch_size=batch_size, beam=beam)]

        def search(batch: list[int]) -> list[Hypothesis]:
            own = [sources[index] for index in batch]
            found = self._model.greedy(
                own, [max_output_length(source) for source in own], scores, poll
            )
            return list(starmap(Hypothesis, found))

        return self.share_out(sources, batch_size, search)

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        def search(batch: list[int]) -> list[list[Hypothesis]]:
            own = [sources[index] for index in batch]
            found = self._model.beam_search(
                own, [max_output_length(source) for source in own], beam, poll
            )
            return [best_first(starmap(Hypothesis, hypotheses)) for hypotheses in found]

        return self.share_out(sources, min(batch_size, MAX_HYPOTHESES // beam or 1), search)

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(batch: list[int]) -> list[list[float]]:
            found: list[list[float]] = self._model.log_probabilities(
                [sources[index] for index in batch], [targets[index] for index in batch], poll
            )
            return found

        return self.share_out(sources, batch_size, score)

    def share_out(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        return on_threads(items, min(batch_size, MAX_HYPOTHESES), process, self._threads)
