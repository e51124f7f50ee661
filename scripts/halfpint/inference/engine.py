"""What every engine offers: ids in, hypotheses out."""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Literal, NamedTuple, Protocol, TypeVar

Dtype = Literal["fp32", "bf16", "int8"]
Ids = list[int]
Result = TypeVar("Result")

MAX_BEAM = 64


class Hypothesis(NamedTuple):
    ids: Ids  # Without the end-of-sentence.
    score: float  # Mean log-probability per piece, end-of-sentence included; NaN if not asked for.


class Engine(Protocol):
    """Sources and targets end in end-of-sentence.

    An engine never picks the unknown piece, never ends at the first step, and stops at
    `output_limit`. With a shortlist, it searches and normalizes over each source's own part of it.
    """

    @property
    def name(self) -> str: ...

    @property
    def kernel(self) -> str: ...

    @property
    def emulates_bf16(self) -> bool:
        """Whether bf16 was asked for, and its products are done in fp32."""

    def translate(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int, scores: bool
    ) -> list[Hypothesis]: ...

    def n_best(
        self, sources: Sequence[Ids], *, batch_size: int, beam: int
    ) -> list[list[Hypothesis]]:
        """For each source, the `beam` hypotheses of a beam search, best first."""

    def log_probabilities(
        self, sources: Sequence[Ids], targets: Sequence[Ids], *, batch_size: int
    ) -> list[list[float]]:
        """The log-probability of each piece of each given target, with no shortlist."""

    def share_out(
        self, items: Sequence[Sized], batch_size: int, process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        """Has `process`, which may call this engine, do the items whose indices it is given.

        An engine with threads of its own runs it on them, so that tokenizing is parallel too.
        """


def best_first(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def max_output_length(source: Ids) -> int:
    """The most pieces that a translation may have. It depends on no other sentence."""
    return 3 * len(source) + 8


def map_length_batches(
    sources: Sequence[Sized],
    batch_size: int,
    process: Callable[[list[int]], list[Result]],
    mapper: Callable[..., Iterable[list[Result]]] = map,
) -> list[Result]:
    """Give `process` the indices of sources of like length; return its results in input order."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    results = (result for batch in mapper(process, batches) for result in batch)
    by_index = dict(zip(order, results, strict=True))
    return [by_index[index] for index in range(len(sources))]
