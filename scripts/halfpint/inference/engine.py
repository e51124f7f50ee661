"""Define the `Engine` protocol, which turns token ids into hypotheses, and its shared helpers."""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Literal, NamedTuple, Protocol, TypeVar

from halfpint.formats.quantize import Floats
from halfpint.formats.vocabulary import EOS
from halfpint.utils.iterables import batched

Dtype = Literal["fp32", "bf16", "int8"]
Ids = list[int]
Result = TypeVar("Result")

MAX_BEAM = 64


class Hypothesis(NamedTuple):
    ids: Ids  # Without EOS.
    score: float  # The mean log-probability per token, EOS included. NaN if not requested.


class Trace(NamedTuple):
    """A `Trace` is what the model computed for each of a hypothesis's tokens, without EOS."""

    log_probs: Sequence[float]  # NaN if scores were not requested.
    # The attention of the head that guided alignment trains, as (token, source token).
    alignment: Floats | None = None


TracedHypothesis = tuple[Hypothesis, Trace]


class Engine(Protocol):
    """An `Engine` decodes and scores token ids. Sources and targets end in EOS.

    It never emits <unk>, never emits EOS first, and stops at `max_output_length`. With a shortlist,
    it searches and normalizes over the pieces that the shortlist allows for each source. For a
    DAG, lookahead takes the place of greedy search, and joint Viterbi that of beam search.
    """

    name: str
    kernel: str
    emulates_bf16: bool  # Whether the dtype is bf16, but the matrix multiplications run in fp32.

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]:
        """Return each source's best hypothesis. A `beam` of 1 is greedy search."""

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        """Return each source's `beam` hypotheses from a beam search, best first."""

    def traced_n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[list[TracedHypothesis]]:
        """Search as `n_best` does, or with a `beam` of 1 greedily, and keep each trace."""

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        """Force-decode `targets`, and return each token's log-probability, with no shortlist."""

    def map_batches(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        """Call `process` on batches of indices into `items`, and return the results in order.

        An engine with a thread pool runs it there, so tokenizing is parallel. It may call `self`.
        """


def best_first(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def search_n_best(
    engine: Engine, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
) -> list[list[Hypothesis]]:
    """Return each source's n-best list. At beam 1 it holds the greedy translation alone."""
    if beam > 1:
        return engine.n_best(sources, batch_size=batch_size, beam=beam)
    hypotheses = engine.translate(sources, batch_size=batch_size, beam=1, scores=scores)
    return [[hypothesis] for hypothesis in hypotheses]


def trace_by_scoring(
    engine: Engine, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
) -> list[list[TracedHypothesis]]:
    """Implement `traced_n_best` with a second pass, for a search that has no steps per token."""
    n_bests = search_n_best(engine, sources, batch_size=batch_size, beam=beam, scores=scores)
    repeated = [source for source, n_best in zip(sources, n_bests, strict=True) for _ in n_best]
    targets = [[*ids, EOS] for n_best in n_bests for ids, _ in n_best]
    log_probs = iter(engine.log_probabilities(repeated, targets, batch_size=batch_size))
    return [[(x, Trace(next(log_probs)[:-1])) for x in n_best] for n_best in n_bests]


def max_output_length(source: Ids, upsample: int = 0) -> int:
    """Return the most tokens that a translation may have. A DAG's may fill its whole graph."""
    return max(3 * len(source) + 8, upsample * len(source))


def map_length_batches(
    sources: Sequence[Sized],
    batch_size: int,
    process: Callable[[list[int]], list[Result]],
    mapper: Callable[..., Iterable[list[Result]]] = map,
) -> list[Result]:
    """Call `process` on the indices of sources of similar length, and restore the input order."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    results = (result for batch in mapper(process, batched(order, batch_size)) for result in batch)
    by_index = dict(zip(order, results, strict=True))
    return [by_index[index] for index in range(len(sources))]
