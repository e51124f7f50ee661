"""The encoder-decoder. Its forward pass is Marian's, so that weights can be exchanged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from halfpint.formats.architecture import Architecture
from halfpint.inference.weights import positions
from halfpint.models.layers import (
    SSRU,
    Attention,
    CausalAttention,
    Dropout,
    FeedForward,
    KVCache,
    Linear,
    Packing,
)
from halfpint.models.network import Network


class PaddedBatch(NamedTuple):
    """Sentences side by side. No piece stands for padding, so a mask marks the real ones."""

    ids: Tensor
    mask: Tensor

    @classmethod
    def of(cls, sentences: Sequence[ArrayLike], device: torch.device) -> Self:
        lengths = np.array([np.size(sentence) for sentence in sentences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = np.concatenate(sentences)
        return cls(torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device))


@dataclass
class DecoderState:
    source_mask: Tensor
    contexts: list[KVCache]  # For each layer, the source's keys and values.
    pasts: list[KVCache]
    position: int = 0
    forbidden: Tensor | None = None  # For each sentence, the pieces that a shortlist leaves out.

    def keep(self, rows: Tensor) -> None:
        """Drop, repeat or reorder sentences."""
        self.source_mask = self.source_mask[rows]
        self.forbidden = None if self.forbidden is None else self.forbidden[rows]
        self.contexts = [tuple(part[rows] for part in context) for context in self.contexts]
        self.pasts = [tuple(part[rows] for part in past) for past in self.pasts]


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(shape.width, shape.heads, dropout)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward, shape.activation, dropout)

    def forward(self, x: Tensor, mask: Tensor, packing: Packing) -> Tensor:
        x = self.attention(x, self.attention.keys_and_values(x, packing), mask, packing)
        output: Tensor = self.feed_forward(x)
        return output


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.history = (
            SSRU(shape.width, dropout)
            if shape.decoder == "ssru"
            else CausalAttention(shape.width, shape.heads, dropout)
        )
        self.context = Attention(shape.width, shape.heads, dropout)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward, shape.activation, dropout)

    def forward(
        self, x: Tensor, past: KVCache, context: KVCache, mask: Tensor
    ) -> tuple[Tensor, KVCache]:
        x, past = self.history.advance(x, past)
        return self.feed_forward(self.context(x, context, mask)), past


class Transformer(Network):
    def __init__(self, shape: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = shape
        table = torch.randn(shape.vocab_size, shape.width) / math.sqrt(shape.width)
        # Also the output layer, whose bias it holds.
        self.embedding = Linear(nn.Parameter(table), nn.Parameter(torch.zeros(shape.vocab_size)))
        self.dropout = Dropout(dropout)
        self.encoder = nn.ModuleList(
            EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers)
        )
        self._positions = torch.empty(0, shape.width)

    def encode(self, source: PaddedBatch) -> DecoderState:
        mask, packing = source.mask[:, None, None, :], Packing.of(source.mask)
        x = packing.pack(self._add_positions(self.embedding.rows(source.ids), start=0))
        for layer in self.encoder:
            x = layer(x, mask, packing)
        contexts = [
            layer.context.keys_and_values(x, packing)
            for layer in self.decoder
            if isinstance(layer, DecoderLayer)
        ]
        return DecoderState(mask, contexts, pasts=[() for _ in contexts])

    def forward(self, source: PaddedBatch, target: PaddedBatch) -> Tensor:
        """The output layer's input for each real target piece, given the pieces before it."""
        # The first step reads a vector of zeros, not a start piece.
        previous = functional.pad(self.embedding.rows(target.ids[:, :-1]), (0, 0, 1, 0))
        return Packing.of(target.mask).pack(self._decode(previous, self.encode(source)))

    def step(self, previous: Tensor | None, state: DecoderState) -> Tensor:
        """The logits of each sentence's next piece. `previous` is None at the first step."""
        if previous is None:
            size = (len(state.source_mask), 1, self.architecture.width)
            embedded = torch.zeros(size, device=state.source_mask.device)
        else:
            embedded = self.embedding.rows(previous[:, None])
        logits: Tensor = self.embedding(self._decode(embedded, state)[:, 0])
        return logits

    def _decode(self, embedded: Tensor, state: DecoderState) -> Tensor:
        x = self._add_positions(embedded, start=state.position)
        for index, layer in enumerate(self.decoder):
            x, state.pasts[index] = layer(
                x, state.pasts[index], state.contexts[index], state.source_mask
            )
        state.position += x.shape[1]
        return x

    def _add_positions(self, embedded: Tensor, start: int) -> Tensor:
        end, width = start + embedded.shape[1], self.architecture.width
        table = self._positions
        if len(table) < end or table.device != embedded.device:
            table = self._positions = torch.from_numpy(positions(2 * end, width)).to(
                embedded.device
            )
        x: Tensor = self.dropout(math.sqrt(width) * embedded + table[start:end])
        return x
