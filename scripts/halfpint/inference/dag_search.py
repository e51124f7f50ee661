"""Search one sentence's DAG for a translation, or score a given one. The C++ follows this."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfpint.formats.quantize import Floats
from halfpint.inference.engine import Hypothesis, Ids


class SentenceGraph(NamedTuple):
    """A `SentenceGraph` has each vertex's best piece. The start is first, and the end is last."""

    links: Floats  # Log-probabilities, as [from, to]. They are -inf unless `to` is later.
    pieces: Ids
    emissions: Floats  # The pieces' log-probabilities. The end's is 0.

    @property
    def end(self) -> int:
        return len(self.pieces) - 1

    def hypothesis(self, path: Sequence[int]) -> Hypothesis:
        """Return the pieces of these inner vertices. The link to the end counts as EOS."""
        steps = list(pairwise([0, *path, self.end]))
        score = sum(float(self.links[step] + self.emissions[step[1]]) for step in steps)
        return Hypothesis([self.pieces[vertex] for vertex in path], score / len(steps))


def lookahead(graph: SentenceGraph, max_length: int) -> Hypothesis:
    """Take, from each vertex, the link whose probability times that of its piece is highest."""
    scores = graph.links + graph.emissions
    scores[0, graph.end] = -math.inf  # No translation is empty.
    path: list[int] = []
    vertex = 0
    while len(path) < max_length:
        vertex += 1 + int(scores[vertex, vertex + 1 :].argmax())
        if vertex == graph.end:
            break
        path.append(vertex)
    return graph.hypothesis(path)


def joint_viterbi(graph: SentenceGraph, max_length: int, count: int) -> list[Hypothesis]:
    """Find the likeliest path of each length, and return those of the `count` best lengths."""
    end, links = graph.end, graph.links
    table = np.full((min(max_length, end - 1) + 1, end), -math.inf, np.float32)  # [length, vertex]
    table[0, 0] = 0
    for length in range(1, len(table)):
        arriving = (table[length - 1, :, None] + links[:end, :end]).max(axis=0)
        table[length] = arriving + graph.emissions[:end]

    def best_path(length: int) -> list[int]:
        path = [end]
        for step in range(length, 0, -1):
            scores = table[step, step : path[-1]] + links[step : path[-1], path[-1]]
            path.append(step + int(scores.argmax()))
        return path[:0:-1]

    lengths = np.arange(1, len(table))
    means = (table[1:] + links[:end, end]).max(axis=1) / (lengths + 1).astype(np.float32)
    best_lengths = lengths[np.argsort(-means, kind="stable")[:count]]
    return [graph.hypothesis(best_path(length)) for length in best_lengths]


def prefix_log_probabilities(
    transitions: NDArray[np.float64], emissions: NDArray[np.float64], vocab_size: int
) -> list[float]:
    """Return each target token's log-probability given those before it, summed over all paths.

    `emissions` has a row of probabilities for each token. A token for which no path has a vertex
    left gets the uniform distribution's, so that a target of any length has a finite score.
    """
    visits, log_probs = np.eye(1, len(transitions))[0], []
    for emitted in emissions:
        later_visits = (visits @ transitions) * emitted
        if (total := later_visits.sum()) > 0:
            visits = later_visits / total
        log_probs.append(math.log(total if total > 0 else 1 / vocab_size))
    return log_probs
