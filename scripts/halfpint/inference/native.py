"""Wrap the C++ engine. Its batches run on a thread pool, with the GIL released."""

import os
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import starmap
from types import ModuleType
from typing import Any

import numpy as np

from halfpint.formats.model_file import FORMAT, ModelFile
from halfpint.inference.engine import (
    Dtype,
    Hypothesis,
    Ids,
    Result,
    Trace,
    TracedHypothesis,
    best_first,
    max_output_length,
    trace_by_scoring,
)
from halfpint.inference.sentence_translator import SearchOptions
from halfpint.inference.thread_pool import is_worker, map_on_threads, poll
from halfpint.inference.translation import Candidate, NBest
from halfpint.utils.errors import HalfpintError

EXTENSION = "halfpint.inference._native"
MAX_CALL_SENTENCES = 256  # The C++ keeps its batch full from these, so it seldom runs part empty.
CALLS_PER_THREAD = 4  # With several each, the threads finish together.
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
        # It lacks one if SentencePiece's source could not be had when it was built.
        self.has_tokenizer = hasattr(self._extension, "SentenceTranslator")
        self._vocabulary = model.vocabulary

    def decoder(self, batch_size: int) -> Any:
        """Return the C++ object whose methods search."""
        return self._extension.Ensemble(self._members, min(batch_size, MAX_CALL_SENTENCES))

    def _load(self, model: ModelFile, dtype: Dtype) -> Any:
        sizes = {key: value for key, value in asdict(model.architecture).items() if key != "type"}
        shortlist = model.shortlist
        arrays = (shortlist.first, shortlist.offsets, shortlist.targets) if shortlist else None
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in model.tensors.items()}
        return load_extension().Model(
            tensors, arrays, dtype, self.kernel, scales=model.scales, **sizes
        )

    @cached_property
    def _sentence_translator(self) -> Any:
        source, target = self._vocabulary, self._vocabulary.target
        own_target = b"" if source.is_joint else target.sentencepiece_model
        try:
            return self._extension.SentenceTranslator(
                self._members, source.sentencepiece_model, own_target
            )
        except ValueError as error:
            raise FORMAT.damaged_error("the model", str(error)) from None

    @property
    def _threads_per_call(self) -> int:
        return 1 if is_worker() else self._threads

    def translate_sentences(
        self, texts: Sequence[str], model: ModelFile, options: SearchOptions
    ) -> list[NBest]:
        """Do in C++ what `sentence_translator.translate_sentences` does. It needs `has_tokenizer`.

        `model` is the engine's own, set to a target language.
        """
        n_bests = self._sentence_translator.translate(
            texts,
            model.target_language,
            model.vocabulary.source_prefix,
            options.beam,
            min(options.batch_size, MAX_CALL_SENTENCES),
            self._threads_per_call,
            options.scores,
            poll,
        )
        return [list(starmap(Candidate, n_best)) for n_best in n_bests]

    def postprocess(self, ids: Ids, source: str, model: ModelFile) -> str:
        """Do in C++ what `sentence_translator.postprocess` does. It needs `has_tokenizer`."""
        # Only a DAG needs them, to merge its repeats.
        source_ids = model.vocabulary.encode(source) if self._upsample else []
        return str(
            self._sentence_translator.postprocess(ids, source, source_ids, model.target_language)
        )

    def _max_lengths(self, sources: list[Ids]) -> list[int]:
        return [max_output_length(source, self._upsample) for source in sources]

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return [n_best[0] for n_best in self.n_best(sources, batch_size=batch_size, beam=beam)]

        def search(indices: list[int]) -> list[Hypothesis]:
            batch = [sources[index] for index in indices]
            results = self.decoder(batch_size).greedy(batch, self._max_lengths(batch), scores, poll)
            return list(starmap(Hypothesis, results))

        return self.map_batches(sources, batch_size, search)

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        def search(indices: list[int]) -> list[list[Hypothesis]]:
            batch = [sources[index] for index in indices]
            beams = self.decoder(batch_size).beam_search(
                batch, self._max_lengths(batch), beam, poll
            )
            return [best_first(starmap(Hypothesis, hypotheses)) for hypotheses in beams]

        return self.map_batches(sources, batch_size, search)

    def traced_n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[list[TracedHypothesis]]:
        def search(indices: list[int]) -> list[list[TracedHypothesis]]:
            batch, decoder = [sources[index] for index in indices], self.decoder(batch_size)
            lengths = self._max_lengths(batch)
            if beam > 1:
                beams = decoder.traced_beam_search(batch, lengths, beam, poll)
                n_bests = [sorted(traced, key=lambda entry: -entry[0][1]) for traced in beams]
            else:
                n_bests = [[best] for best in decoder.traced_greedy(batch, lengths, scores, poll)]
            return [
                [
                    (Hypothesis(*hypothesis), _to_trace(trace, source))
                    for hypothesis, trace in n_best
                ]
                for source, n_best in zip(batch, n_bests, strict=True)
            ]

        return self.map_batches(sources, batch_size, search)

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(indices: list[int]) -> list[list[float]]:
            sides = ([side[index] for index in indices] for side in (sources, targets))
            return list(self.decoder(batch_size).log_probabilities(*sides, poll))

        return self.map_batches(sources, batch_size, score)

    def map_batches(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        threads = self._threads_per_call
        share = len(items) // (CALLS_PER_THREAD * threads) if threads > 1 else len(items)
        call_size = min(max(batch_size, share), MAX_CALL_SENTENCES)
        return map_on_threads(items, call_size, process, threads)


class NativeDagEngine(NativeEngine):
    """A `NativeDagEngine` runs a DAG. All its threads share a sentence that comes alone."""

    def decoder(self, batch_size: int) -> Any:
        return self._extension.Dag(self._members[0], self._threads_per_call)

    traced_n_best = trace_by_scoring


def _to_trace(trace: Any, source: Ids) -> Trace:
    return Trace(
        trace.log_probs, np.frombuffer(trace.alignment, np.float32).reshape(-1, len(source))
    )
