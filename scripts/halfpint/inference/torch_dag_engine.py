"""Run a DAG in PyTorch, as the reference for the native engine."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference import dag_search
from halfpint.inference.dag_search import SentenceGraph
from halfpint.inference.engine import (
    Hypothesis,
    Ids,
    Result,
    map_length_batches,
    max_output_length,
    trace_by_scoring,
)
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.dag import DagTransformer, Graph
from halfpint.utils.iterables import batched

MAX_BATCH_LINKS = 2_000_000


class TorchDagEngine(TorchEngine):
    """A `TorchDagEngine` builds a batch's graphs at once, and searches each in NumPy."""

    model: DagTransformer
    traced_n_best = trace_by_scoring

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        if beam > 1:
            return super().translate(sources, batch_size=batch_size, beam=beam, scores=scores)
        hypotheses = self._search_graphs(sources, batch_size, dag_search.lookahead)
        return hypotheses if scores else [Hypothesis(ids, math.nan) for ids, _ in hypotheses]

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        search = partial(dag_search.joint_viterbi, count=beam)
        return self._search_graphs(sources, batch_size, search)

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        def score(batch: list[int]) -> list[list[float]]:
            graph = self._graph(sources, batch)
            emissions = self.model.emissions(graph, self._pad(targets, batch)).target.double().exp()
            sentences = graph.transitions.double().cpu().numpy(), emissions.cpu().numpy(), batch
            vocab_size = self.model.architecture.vocab_size
            return [
                dag_search.prefix_log_probabilities(links, rows[: len(targets[i])], vocab_size)
                for links, rows, i in zip(*sentences, strict=True)
            ]

        return self._map_within_memory(sources, batch_size, score)

    def _search_graphs(
        self,
        sources: Sequence[Ids],
        batch_size: int,
        search: Callable[[SentenceGraph, int], Result],
    ) -> list[Result]:
        def process(batch: list[int]) -> list[Result]:
            graph, forbidden = self._graph(sources, batch), self._forbidden(sources, batch)
            chunks = graph.chunks() if forbidden is None else graph.chunks(forbidden)
            best = zip(*(self._best_pieces(*chunk) for chunk in chunks), strict=True)
            emissions, pieces = (torch.cat(parts).cpu().numpy() for parts in best)
            links, results = graph.transitions.log().cpu().numpy(), []
            for row, end in enumerate(graph.ends.tolist()):
                emissions[row, end], vertices = 0, slice(end + 1)
                sentence = SentenceGraph(
                    links[row, vertices, vertices],
                    pieces[row, vertices].tolist(),
                    emissions[row, vertices],
                )
                results.append(search(sentence, max_output_length(sources[batch[row]], upsample)))
            return results

        upsample = self.model.architecture.upsample
        return self._map_within_memory(sources, batch_size, process)

    def _map_within_memory(
        self, sources: Sequence[Ids], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        """Run `map_length_batches`, but split a batch whose links would take too much memory."""

        def process_in_parts(batch: list[int]) -> list[Result]:
            vertices = self.model.architecture.upsample * len(sources[batch[0]]) + 2  # The longest.
            parts = batched(batch, max(1, MAX_BATCH_LINKS // vertices**2))
            return [result for part in parts for result in process(part)]

        with self._inference_mode():
            return map_length_batches(sources, batch_size, process_in_parts)

    def _graph(self, sources: Sequence[Ids], batch: list[int]) -> Graph:
        source = self._pad(sources, batch)
        return self.model.graph(source, self.model.encoder_states(source))

    def _best_pieces(self, states: Tensor, forbidden: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return the log-probability and the id of each vertex's best piece."""
        logits = self.model.embedding(states)
        if forbidden is not None:
            logits.masked_fill_(forbidden[:, None], -math.inf)
        log_probs = logits.log_softmax(dim=2)
        log_probs[..., EOS] = log_probs[..., UNKNOWN] = -math.inf
        return tuple(log_probs.max(dim=2))
