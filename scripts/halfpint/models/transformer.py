"""Define the encoder-decoder. Its forward pass is Marian's, so weights can be exchanged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from halfpint.formats.architecture import Architecture
from halfpint.inference.weights import positional_encodings
from halfpint.models import layers
from halfpint.models.layers import Attention, FeedForward, KVCache, Packing
from halfpint.models.network import Network


class PaddedBatch(NamedTuple):
    """A `PaddedBatch` holds token ids. There is no padding id, so `mask` marks the real tokens."""

    ids: Tensor
    mask: Tensor
    # Where the flattened mask is true. Finding that on a GPU would make the host wait for it.
    token_indices: Tensor

    @classmethod
    def from_flat(cls, flat_ids: ArrayLike, lengths: NDArray[np.integer[Any]]) -> Self:
        """Pad sentences that are given end to end."""
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = flat_ids
        return cls(*map(torch.from_numpy, (ids, mask, np.flatnonzero(mask))))

    @classmethod
    def from_ids(cls, sentences: Sequence[ArrayLike], device: torch.device) -> Self:
        lengths = np.array([np.size(sentence) for sentence in sentences])
        return cls(*(x.to(device) for x in cls.from_flat(np.concatenate(sentences), lengths)))

    @property
    def packing(self) -> Packing:
        return Packing(self.ids.shape[0], self.ids.shape[1], self.token_indices)

    @property
    def flat_ids(self) -> Tensor:
        """Return the real tokens' ids, end to end."""
        return self.packing.pack(self.ids)


@dataclass
class DecoderState:
    """A `DecoderState` holds what the decoder needs between steps, with one row per hypothesis."""

    source_mask: Tensor
    source_caches: list[KVCache]  # Each layer's keys and values for cross-attention.
    target_caches: list[KVCache]  # Each layer's self-attention cache or SSRU state.
    position: int = 0
    forbidden: Tensor | None = None  # A mask of the pieces that are outside each row's shortlist.
    context_input: Tensor | None = None  # What the last cross-attention read in the last step.

    def select_rows(self, rows: Tensor) -> None:
        """Keep only `rows`, which may drop, repeat or reorder hypotheses."""
        self.source_mask = self.source_mask[rows]
        self.forbidden = None if self.forbidden is None else self.forbidden[rows]
        for caches in (self.source_caches, self.target_caches):
            caches[:] = [tuple(tensor[rows] for tensor in cache) for cache in caches]


class EncoderLayer(nn.Module):
    def __init__(self, arch: Architecture, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(arch.width, arch.heads, dropout)
        self.feed_forward = FeedForward(arch.width, arch.feed_forward, arch.activation, dropout)

    def forward(self, x: Tensor, mask: Tensor, packing: Packing) -> Tensor:
        x = self.attention(x, self.attention.keys_and_values(x, packing), mask, packing)
        return cast(Tensor, self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, arch: Architecture, dropout: float) -> None:
        super().__init__()
        self.history = (  # Reads the target so far.
            layers.SSRU(arch.width, dropout)
            if arch.decoder == "ssru"
            else layers.CausalAttention(arch.width, arch.heads, dropout)
        )
        self.context = Attention(arch.width, arch.heads, dropout)  # Cross-attention.
        self.feed_forward = FeedForward(arch.width, arch.feed_forward, arch.activation, dropout)

    def forward(
        self, x: Tensor, target_cache: KVCache, source_cache: KVCache, mask: Tensor
    ) -> tuple[Tensor, KVCache, Tensor]:
        """Return the layer's output, its new cache, and the input of its cross-attention."""
        x, target_cache = self.history.advance(x, target_cache)
        return self.feed_forward(self.context(x, source_cache, mask)), target_cache, x


class Transformer(Network):
    """A `Transformer` trains with `forward`, and decodes with `encode` and then `step`."""

    def __init__(self, arch: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = arch
        table = nn.Parameter(torch.randn(arch.vocab_size, arch.width) / math.sqrt(arch.width))
        # The embedding is also the output layer, and holds that layer's bias.
        self.embedding = layers.Linear(table, nn.Parameter(torch.zeros(arch.vocab_size)))
        self.dropout = layers.Dropout(dropout)
        self.encoder = nn.ModuleList(
            EncoderLayer(arch, dropout) for _ in range(arch.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(arch, dropout) for _ in range(arch.decoder_layers)
        )
        if arch.source_embedding == "separate":
            self.source_embedding = layers.Linear(nn.Parameter(table.detach().clone()), None)
        if arch.start == "learned":
            self.start = nn.Parameter(torch.zeros(arch.width))
        self._positions = torch.empty(0, arch.width)

    def encoder_states(self, source: PaddedBatch) -> Tensor:
        """Run the encoder, and return its output for each real source token."""
        mask, packing = source.mask[:, None, None, :], source.packing
        table = getattr(self, "source_embedding", self.embedding)
        x = packing.pack(self._add_positions(table.embed(source.ids), start=0))
        for layer in self.encoder:
            x = layer(x, mask, packing)
        return x

    def encode(self, source: PaddedBatch) -> DecoderState:
        """Run the encoder, and return the decoder's initial state."""
        x, decoder = self.encoder_states(source), cast(Sequence[DecoderLayer], self.decoder)
        caches = [layer.context.keys_and_values(x, source.packing) for layer in decoder]
        return DecoderState(source.mask[:, None, None, :], caches, [() for _ in caches])

    def forward(self, source: PaddedBatch, target: PaddedBatch) -> Tensor:
        """Return the decoder's output (not logits) for each real target token, teacher-forced."""
        return self._force_decode(source, target)[0]

    def forward_with_alignment(
        self, source: PaddedBatch, target: PaddedBatch
    ) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, and the `alignment` of all the padded target tokens."""
        output, state = self._force_decode(source, target)
        return output, self.alignment(state)

    def alignment(self, state: DecoderState) -> Tensor:
        """Return the last step's attention in the head that guided alignment trains.

        That is the first head of the last cross-attention, as in Marian and Bergamot. The axes are
        the hypothesis, the step's target tokens and the source tokens.
        """
        assert state.context_input is not None, "a step has run"
        context = cast(DecoderLayer, self.decoder[-1]).context
        return context.first_head_weights(
            state.context_input, state.source_caches[-1], state.source_mask
        )

    def step(self, previous: Tensor | None, state: DecoderState) -> Tensor:
        """Advance `state`, and return next-token logits. `previous` is None at the first step."""
        if previous is None:
            embedded = self._first_input(len(state.source_mask), state.source_mask.device)
        else:
            embedded = self.embedding.embed(previous[:, None])
        return cast(Tensor, self.embedding(self._decode(embedded, state)[:, 0]))

    def _force_decode(
        self, source: PaddedBatch, target: PaddedBatch
    ) -> tuple[Tensor, DecoderState]:
        previous = self.embedding.embed(target.ids[:, :-1])
        previous = torch.cat([self._first_input(len(previous), previous.device), previous], dim=1)
        state = self.encode(source)
        return target.packing.pack(self._decode(previous, state)), state

    def _first_input(self, rows: int, device: torch.device) -> Tensor:
        """Return what the decoder's first step reads. It is no BOS token, and mostly all zeros."""
        if self.architecture.start == "learned":
            return self.start.expand(rows, 1, -1)
        return torch.zeros((rows, 1, self.architecture.width), device=device)

    def _decode(self, embedded: Tensor, state: DecoderState) -> Tensor:
        x = self._add_positions(embedded, start=state.position)
        for index, layer in enumerate(self.decoder):
            x, state.target_caches[index], state.context_input = layer(
                x, state.target_caches[index], state.source_caches[index], state.source_mask
            )
        state.position += x.shape[1]
        return x

    def _add_positions(self, embedded: Tensor, start: int) -> Tensor:
        """Scale the embeddings, add positional encodings from `start` on, and apply dropout."""
        encodings = self._encodings(start + embedded.shape[1], embedded.device)[start:]
        return cast(Tensor, self.dropout(math.sqrt(self.architecture.width) * embedded + encodings))

    def _encodings(self, length: int, device: torch.device) -> Tensor:
        if len(self._positions) < length or self._positions.device != device:
            arch = self.architecture
            table = positional_encodings(2 * length, arch.width, arch.positions)
            self._positions = torch.from_numpy(table).to(device, non_blocking=True)
        return self._positions[:length]


def build_model(arch: Architecture, dropout: float = 0.0) -> Transformer:
    """Return a model of the architecture's family, with random weights."""
    return cast(Transformer, arch.family.load("module")(arch, dropout))
