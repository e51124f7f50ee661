"""Define the Directed Acyclic Transformer (Huang et al., 2022), which decodes in one pass.

Its decoder's positions are the vertices of a graph. Each inner vertex has a distribution over the
pieces, and each vertex one over the later vertices. A translation is a path from the start vertex,
which emits nothing, to the end vertex, which emits EOS.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from halfpint.formats.architecture import Architecture
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.models.layers import make_linear
from halfpint.models.transformer import DecoderLayer, PaddedBatch, Transformer

MIN_TRANSITION = 1e-30  # This is added to each link's probability, so that every path has some.
CPU_CHUNK_VERTICES, GPU_CHUNK_VERTICES = 256, 16_384  # Only this many have logits at a time.


class Graph(NamedTuple):
    """A `Graph` holds a batch's vertices, padded to the longest sentence's."""

    states: Tensor  # (batch, vertices, width)
    transitions: Tensor  # (batch, from, to): the links' probabilities, and 0 where there is none.
    ends: Tensor  # The number of each sentence's end vertex.

    def chunks(self, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Split the states, and other tensors of the batch, into a few sentences at a time."""
        vertices = CPU_CHUNK_VERTICES if self.states.is_cpu else GPU_CHUNK_VERTICES
        sentences = max(1, vertices // self.states.shape[1])
        return zip(*(x.split(sentences) for x in (self.states, *others)), strict=True)


class Emissions(NamedTuple):
    """`Emissions` holds the log-probabilities with which the vertices emit a batch's targets."""

    target: Tensor  # (batch, tokens, vertices). It is -inf where a vertex cannot emit the token.
    best: Tensor  # (batch, vertices): that of each vertex's likeliest piece.


class Links(nn.Module):
    """`Links` predicts transitions as a mixture of attention heads, each with a gate."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = make_linear(width, width)
        self.key = make_linear(width, width)
        self.gate = make_linear(width, heads)

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        queries, keys = (
            layer(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key)
        )
        scores = (queries @ keys.mT).float() / math.sqrt(keys.shape[3])
        vertices = torch.arange(x.shape[1], device=x.device)
        is_link = (vertices[:, None] < vertices) & (vertices <= ends[:, None, None])
        # A finite mask keeps the end vertex, which has no links, from giving NaN.
        weights = scores.masked_fill(~is_link[:, None], torch.finfo().min).softmax(dim=3)
        gates = self.gate(x).float().softmax(dim=2).mT[..., None]
        return cast(Tensor, ((gates * weights).sum(dim=1) + MIN_TRANSITION) * is_link)


class DagTransformer(Transformer):
    """A `DagTransformer` has a Transformer's layers, but its decoder has no causal mask.

    Unlike the paper's, a vertex's input includes the encoder's state at the same place in the
    source, which a shallow decoder could not fetch by itself. Its positions are sinusoids.
    """

    def __init__(self, arch: Architecture, dropout: float = 0.0) -> None:
        super().__init__(arch, dropout)
        self.links = Links(arch.width, arch.heads)

    def blank_inputs(self, source: PaddedBatch) -> tuple[Tensor, Tensor]:
        """Return the ids that the vertices read without glancing, and each graph's end vertex."""
        upsample, device = self.architecture.upsample, source.ids.device
        ends = upsample * source.mask.sum(dim=1) + 1
        vertices = torch.arange(upsample * source.ids.shape[1] + 2, device=device)
        return torch.where((vertices > 0) & (vertices < ends[:, None]), UNKNOWN, EOS), ends

    def graph(self, source: PaddedBatch, encoded: Tensor, inputs: Tensor | None = None) -> Graph:
        """Run the decoder. `encoded` is from `encoder_states`, and `inputs` replace the blanks."""
        blanks, ends = self.blank_inputs(source)
        vertices = torch.arange(blanks.shape[1], device=blanks.device)
        tokens = (vertices.minimum(ends[:, None] - 1) - 1).clamp(
            min=0
        ) // self.architecture.upsample
        copied = source.packing.pad(encoded).take_along_dim(tokens[..., None], dim=1)
        x = self._add_positions(self.embedding.embed(blanks if inputs is None else inputs), start=0)
        x = x + copied
        mask, source_mask = (m[:, None, None, :] for m in (vertices <= ends[:, None], source.mask))
        for layer in cast(Sequence[DecoderLayer], self.decoder):
            x = layer.history(x, layer.history.keys_and_values(x), mask)  # type: ignore[operator]
            source_cache = layer.context.keys_and_values(encoded, source.packing)
            x = layer.feed_forward(layer.context(x, source_cache, source_mask))
        return Graph(x, self.links(x + self._encodings(len(vertices), x.device), ends), ends)

    def emissions(self, graph: Graph, target: PaddedBatch) -> Emissions:
        """Score each target token at each vertex. The backward pass recomputes the logits."""
        chunks = (
            checkpoint(self._score, *chunk, use_reentrant=False, preserve_rng_state=False)
            for chunk in graph.chunks(target.ids)
        )
        log_probs, best = (torch.cat(parts) for parts in zip(*chunks, strict=True))
        vertices, ends = torch.arange(best.shape[1], device=best.device), graph.ends[:, None, None]
        is_eos, is_inner = (target.ids == EOS)[..., None], (vertices > 0) & (vertices < ends)
        elsewhere = torch.where(is_eos & (vertices == ends), 0, -math.inf)
        return Emissions(log_probs.where(is_inner & ~is_eos, elsewhere), best)

    def _score(self, states: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = self.embedding(states).float().log_softmax(dim=2)
        return log_probs.take_along_dim(ids[:, None, :], dim=2).mT, log_probs.detach().amax(dim=2)
