"""The Transformer's blocks. Each ends as Marian's do: dropout, add the residual, normalize."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Past = tuple[Tensor, ...]  # What a decoder block remembers, with the sentence as first axis.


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
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def add_and_norm(self, x: Tensor, change: Tensor) -> Tensor:
        normalized: Tensor = self.norm(x + self.dropout(change))
        return normalized


class FeedForward(Block):
    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.expand = linear(width, inner)
        self.contract = linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.add_and_norm(x, self.contract(self.expand(x).relu()))


class Attention(Block):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.heads = heads
        self.query = linear(width, width)
        self.key = linear(width, width)
        self.value = linear(width, width)
        self.output = linear(width, width)

    def keys_and_values(self, x: Tensor) -> Past:
        return self._split_heads(self.key(x)), self._split_heads(self.value(x))

    def forward(
        self, x: Tensor, memory: Past, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        keys, values = memory
        mixed = functional.scaled_dot_product_attention(
            self._split_heads(self.query(x)), keys, values, attn_mask=mask, is_causal=causal
        )
        return self.add_and_norm(x, self.output(mixed.transpose(1, 2).flatten(2)))

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


class CausalAttention(Attention):
    """Attention over the target so far: a whole target with no past, or one step after it."""

    def advance(self, x: Tensor, past: Past) -> tuple[Tensor, Past]:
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

    def advance(self, x: Tensor, past: Past) -> tuple[Tensor, Past]:
        keep = self.gate(x).float().sigmoid()
        fresh = (1 - keep) * self.candidate(x)
        state = past[0] if past else torch.zeros_like(fresh[:, 0])
        states = []
        for keep_now, fresh_now in zip(keep.unbind(1), fresh.unbind(1), strict=True):
            state = torch.addcmul(fresh_now, keep_now, state)
            states.append(state)
        return self.add_and_norm(x, torch.stack(states, dim=1).relu()), (state,)
