"""The Transformer's blocks. Each ends as Marian's do: dropout, add the residual, normalize."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

KVCache = tuple[Tensor, ...]  # What a decoder block remembers, with the sentence as first axis.


class Packing(NamedTuple):
    """Tokens one after another, so that no product is spent on padding. Only attention pads."""

    sentences: int
    length: int
    places: Tensor  # Of the real tokens, among all `sentences * length`.

    @classmethod
    def of(cls, mask: Tensor) -> Self:
        return cls(len(mask), mask.shape[1], mask.flatten().nonzero()[:, 0])

    def pack(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self.places)

    def pad(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.sentences * self.length, x.shape[1])
        return padded.index_copy_(0, self.places, x).view(self.sentences, self.length, -1)


class Dropout(nn.Dropout):
    """On a CPU, PyTorch draws a random number for each value. This cuts one draw into four."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        uniform = draws.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * uniform.ge_((self.p - 0.5) * 2**16).div_(1 - self.p)


class Linear(nn.Module):
    """Every weight product goes through here, so quantizing only has to swap this layer."""

    def __init__(self, weight: nn.Parameter, bias: nn.Parameter | None) -> None:
        super().__init__()
        self.weight = weight
        self.bias = bias

    def operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The input and the matrix, as they enter the product."""
        return x, self.weight

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(*self.operands(x), self.bias)

    def rows(self, ids: Tensor) -> Tensor:
        """The matrix as an embedding table."""
        return functional.embedding(ids, self.weight)


def linear(inputs: int, outputs: int, *, bias: bool = True) -> Linear:
    # Xavier, not PyTorch's default, with which a small student learns far more slowly.
    weight = nn.init.xavier_uniform_(torch.empty(outputs, inputs))
    return Linear(nn.Parameter(weight), nn.Parameter(torch.zeros(outputs)) if bias else None)


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def add_and_norm(self, x: Tensor, change: Tensor) -> Tensor:
        normalized: Tensor = self.norm(x + self.dropout(change))
        return normalized


class FeedForward(Block):
    def __init__(self, width: int, inner: int, activation: str, dropout: float) -> None:
        super().__init__(width, dropout)
        self.activate = functional.silu if activation == "swish" else torch.relu_
        self.expand = linear(width, inner)
        self.contract = linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        # On two axes a product's result is no view, and autograd lets ReLU overwrite it for free.
        inner = self.activate(self.expand(x.flatten(0, -2)))
        return self.add_and_norm(x, self.contract(inner).view(x.shape))


class Attention(Block):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.heads = heads
        self.query = linear(width, width)
        self.key = linear(width, width)
        self.value = linear(width, width)
        self.output = linear(width, width)

    def keys_and_values(self, x: Tensor, packing: Packing | None = None) -> KVCache:
        return self._split_heads(self.key(x), packing), self._split_heads(self.value(x), packing)

    def forward(
        self,
        x: Tensor,
        memory: KVCache,
        mask: Tensor | None = None,
        packing: Packing | None = None,
        causal: bool = False,
    ) -> Tensor:
        queries, (keys, values) = self._split_heads(self.query(x), packing), memory
        heads = functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=mask, is_causal=causal
        )
        mixed = heads.transpose(1, 2).flatten(2)
        return self.add_and_norm(x, self.output(packing.pack(mixed) if packing else mixed))

    def _split_heads(self, x: Tensor, packing: Packing | None) -> Tensor:
        x = packing.pad(x) if packing else x
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


class CausalAttention(Attention):
    """Attention over the target so far: a whole target with no past, or one step after it."""

    def advance(self, x: Tensor, past: KVCache) -> tuple[Tensor, KVCache]:
        memory = self.keys_and_values(x)
        if past:
            memory = tuple(torch.cat(both, dim=2) for both in zip(past, memory, strict=True))
        return self(x, memory, causal=not past), memory


class SSRU(Block):
    """The simpler simple recurrent unit: one vector of state in place of a growing cache."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.candidate = linear(width, width, bias=False)
        self.gate = linear(width, width)

    def advance(self, x: Tensor, past: KVCache) -> tuple[Tensor, KVCache]:
        keep = self.gate(x).float().sigmoid()
        fresh = (1 - keep) * self.candidate(x)
        state = past[0] if past else torch.zeros_like(fresh[:, 0])
        states = []
        for keep_now, fresh_now in zip(keep.unbind(1), fresh.unbind(1), strict=True):
            state = torch.addcmul(fresh_now, keep_now, state)
            states.append(state)
        return self.add_and_norm(x, torch.stack(states, dim=1).relu()), (state,)
