"""Compute a DAG's loss, which sums over all the paths that emit the target, with glancing."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from halfpint.config.defaults import Recipe
from halfpint.models.dag import DagTransformer, Graph
from halfpint.models.transformer import PaddedBatch
from halfpint.training.losses import Batch

MIN_EMISSION = -83.0  # In nats. With this floor, no step of the recursion underflows.
NEGLIGIBLE = 1e-200  # A less likely state is dropped, or its gradient could overflow.


@dataclass(frozen=True)
class DagLoss:
    """Sum a batch's negative log-likelihood. A target that is longer than its graph has none."""

    model: DagTransformer

    @classmethod
    def for_recipe(cls, model: DagTransformer, recipe: Recipe, teacher: None) -> Self:
        return cls(model)

    def __call__(self, batch: Batch) -> Tensor:
        model, source, target = self.model, batch.source, batch.target
        encoded, inputs = model.encoder_states(source), None
        if model.training and batch.glancing:
            inputs = self._glance(batch, encoded)
        graph = model.graph(source, encoded, inputs)
        emissions = model.emissions(graph, target).target
        return -log_likelihoods(graph, emissions, target.mask).sum().float()

    @torch.no_grad()
    def _glance(self, batch: Batch, encoded: Tensor) -> Tensor:
        """Return inputs that reveal some of the target: the more a first pass misses, the more."""
        model, target = self.model, batch.target
        draws = glancing_draws(target)
        gpus = [encoded.device] if encoded.is_cuda else []
        # The second pass gets the same dropout. It must not get this one's casts, with no gradient.
        with torch.random.fork_rng(gpus):
            graph = model.graph(batch.source, encoded)
        emissions = model.emissions(graph, target)
        torch.clear_autocast_cache()

        path = best_paths(graph, emissions.target, target.mask)
        is_piece = (path < graph.ends[:, None]) & _fits(graph, target.mask)[:, None]
        on_path = emissions.target.take_along_dim(path[..., None], dim=2)[..., 0]
        mistakes = (is_piece & (on_path < emissions.best.gather(1, path))).sum(dim=1, keepdim=True)
        ranks = draws.masked_fill(~is_piece, math.inf).argsort(dim=1).argsort(dim=1)
        is_revealed = ranks < (batch.glancing * mistakes + 0.5).floor()
        blanks, _ = model.blank_inputs(batch.source)
        return blanks.scatter(1, path, target.ids.where(is_revealed, blanks.gather(1, path)))


def glancing_draws(target: PaddedBatch) -> Tensor:
    """Return a random number for each target token. Those with the lowest are revealed."""
    return torch.rand(target.ids.shape, device=target.ids.device)


def log_likelihoods(graph: Graph, emissions: Tensor, mask: Tensor) -> Tensor:
    """Return each target's log-probability over all paths, or 0 if it is longer than its graph.

    This is the forward algorithm, with probabilities in float64 that are normalized at each token.
    A step is then one product of a vector and a matrix, and autograd keeps only the vector. In log
    space it would keep a matrix.
    """
    vertices = torch.arange(emissions.shape[2], device=mask.device)
    tokens_left = mask.sum(dim=1, keepdim=True) - mask.cumsum(dim=1)
    leaves_room = vertices <= (graph.ends[:, None] - tokens_left)[..., None]
    is_counted = mask & _fits(graph, mask)[:, None]
    is_possible = leaves_room & is_counted[..., None] & (emissions != -math.inf)
    emissions = emissions.where(is_possible, 0)
    floored = emissions + (emissions.clamp(min=MIN_EMISSION) - emissions).detach()
    probabilities = floored.double().exp() * is_possible
    # Where there is no link, the gradient may be too large for float32.
    transitions = torch.threshold(graph.transitions.double(), 0, 0)

    visits, totals = (vertices == 0).double().expand(len(mask), 1, -1), []
    for emitted, is_token in zip(probabilities.split(1, dim=1), is_counted.T, strict=True):
        visits = (visits @ transitions) * emitted
        totals.append(visits.sum(dim=(1, 2)).where(is_token, 1))
        visits = torch.threshold(visits / totals[-1][:, None, None], NEGLIGIBLE, 0)
    return torch.stack(totals).log().sum(dim=0)


def best_paths(graph: Graph, emissions: Tensor, mask: Tensor) -> Tensor:
    """Return the vertex of each target token on its likeliest path. Padding gets the end vertex."""
    links, vertices = graph.transitions.log(), torch.arange(emissions.shape[2], device=mask.device)
    scores, pointers = torch.where(vertices == 0, 0, -math.inf)[None], []
    for emitted in emissions.unbind(dim=1):
        scores, previous = (scores[..., None] + links).max(dim=1)
        scores = scores + emitted
        pointers.append(previous)
    path = [graph.ends[:, None]]
    for token in range(mask.shape[1] - 1, 0, -1):
        path.append(pointers[token].gather(1, path[-1]).where(mask[:, token, None], path[-1]))
    return torch.cat(path[::-1], dim=1)


def _fits(graph: Graph, mask: Tensor) -> Tensor:
    return mask.sum(dim=1) <= graph.ends
