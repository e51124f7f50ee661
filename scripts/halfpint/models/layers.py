"""Define the Transformer's sublayers and their building blocks."""

import math
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

KVCache = tuple[Tensor, ...]  # (keys, values), or (state,) for an SSRU. The batch axis is first.


class Packing(NamedTuple):
    """A `Packing` removes and restores padding, so that only attention spends time on it."""

    batch_size: int
    length: int
    indices: Tensor  # Of the real tokens, among all `batch_size * length` positions.

    def pack(self, x: Tensor) -> Tensor:
        """Return the real tokens of a padded (batch, length, width) tensor, as (tokens, width)."""
        return x.flatten(0, 1).index_select(0, self.indices)

    def pad(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.batch_size * self.length, x.shape[1])
        return padded.index_copy_(0, self.indices, x).view(self.batch_size, self.length, -1)


class Dropout(nn.Dropout):
    """This dropout is faster on CPUs: it splits each 64-bit random number among four values."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        uniform = draws.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * uniform.ge_((self.p - 0.5) * 2**16).div_(1 - self.p)


class Linear(nn.Module):
    """A `Linear` does every multiplication by weights, so quantizing only swaps this layer."""

    def __init__(self, weight: nn.Parameter, bias: nn.Parameter | None) -> None:
        super().__init__()
        self.weight = weight
        self.bias = bias

    def gemm_inputs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the input and the weights to multiply. Subclasses fake-quantize them."""
        return x, self.weight

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(*self.gemm_inputs(x), self.bias)

    def embed(self, ids: Tensor) -> Tensor:
        """Look up `ids` in the weight matrix, which also serves as an embedding table."""
        return functional.embedding(ids, self.weight)


def make_linear(inputs: int, outputs: int, *, bias: bool = True) -> Linear:
    """Return a Xavier-initialized layer. With PyTorch's default, small students learn slowly."""
    weight = nn.init.xavier_uniform_(torch.empty(outputs, inputs))
    return Linear(nn.Parameter(weight), nn.Parameter(torch.zeros(outputs)) if bias else None)


class Sublayer(nn.Module):
    """A `Sublayer` ends as Marian's do: dropout, residual connection, layer normalization."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def add_and_norm(self, x: Tensor, output: Tensor) -> Tensor:
        return cast(Tensor, self.norm(x + self.dropout(output)))


class FeedForward(Sublayer):
    def __init__(self, width: int, hidden: int, activation: str, dropout: float) -> None:
        super().__init__(width, dropout)
        self.activation = functional.silu if activation == "swish" else torch.relu_
        self.expand = make_linear(width, hidden)
        self.contract = make_linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        # With a 2-D input the layer's output is not a view, so an in-place ReLU costs no copy.
        hidden = self.activation(self.expand(x.flatten(0, -2)))
        return self.add_and_norm(x, self.contract(hidden).view(x.shape))


class Attention(Sublayer):
    """Multi-head `Attention` reads a `KVCache`. With a `Packing`, `x` holds no padding."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.heads = heads
        self.query = make_linear(width, width)
        self.key = make_linear(width, width)
        self.value = make_linear(width, width)
        self.output = make_linear(width, width)

    def keys_and_values(self, x: Tensor, packing: Packing | None = None) -> KVCache:
        return self._split_heads(self.key(x), packing), self._split_heads(self.value(x), packing)

    def forward(
        self,
        x: Tensor,
        kv: KVCache,
        mask: Tensor | None = None,
        packing: Packing | None = None,
        causal: bool = False,
    ) -> Tensor:
        queries, (keys, values) = self._split_heads(self.query(x), packing), kv
        heads = functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=mask, is_causal=causal
        )
        attended = heads.transpose(1, 2).flatten(2)
        return self.add_and_norm(x, self.output(packing.pack(attended) if packing else attended))

    def first_head_weights(self, x: Tensor, kv: KVCache, mask: Tensor) -> Tensor:
        """Return the first head's attention weights, as (batch, query, key), in fp32."""
        queries, keys = self._split_heads(self.query(x), None)[:, 0], kv[0][:, 0]
        scores = (queries @ keys.transpose(1, 2)).float() / math.sqrt(keys.shape[2])
        return scores.masked_fill(~mask[:, 0], -math.inf).softmax(dim=2)

    def _split_heads(self, x: Tensor, packing: Packing | None) -> Tensor:
        x = packing.pad(x) if packing else x
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


class CausalAttention(Attention):
    """`CausalAttention` is the decoder's self-attention over the target so far."""

    def advance(self, x: Tensor, cache: KVCache) -> tuple[Tensor, KVCache]:
        """Return the output and the new cache, for one step, or a whole target with no cache."""
        kv = self.keys_and_values(x)
        if cache:
            kv = tuple(torch.cat(parts, dim=2) for parts in zip(cache, kv, strict=True))
        return self(x, kv, causal=not cache), kv


class SSRU(Sublayer):
    """An `SSRU` (simpler simple recurrent unit) keeps one state vector, not a growing KV cache."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__(width, dropout)
        self.candidate = make_linear(width, width, bias=False)
        self.gate = make_linear(width, width)

    def advance(self, x: Tensor, cache: KVCache) -> tuple[Tensor, KVCache]:
        """Return the output for each position of `x`, and the last state as the new cache."""
        forget = self.gate(x).float().sigmoid()
        gated_input = (1 - forget) * self.candidate(x)
        if cache:
            gated_input[:, 0].addcmul_(forget[:, 0], cache[0])
        states = linear_recurrence(forget, gated_input) if x.shape[1] > 1 else gated_input
        return self.add_and_norm(x, states.relu()), (states[:, -1],)


def linear_recurrence(decays: Tensor, inputs: Tensor) -> Tensor:
    """Return h, where h[:, t] = decays[:, t] * h[:, t - 1] + inputs[:, t], starting from zeros."""
    return cast(Tensor, _LinearRecurrence.apply(decays, inputs))  # type: ignore[no-untyped-call]


class _LinearRecurrence(torch.autograd.Function):
    """The gradient is the same recurrence, backwards in time. So only the states are saved."""

    @staticmethod
    def forward(ctx: Any, decays: Tensor, inputs: Tensor) -> Tensor:
        states = _parallel_scan(decays, inputs)
        ctx.save_for_backward(decays, states)
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        decays, states = ctx.saved_tensors
        input_gradient = _parallel_scan(decays.roll(-1, 1).flip(1), gradient.flip(1)).flip(1)
        return input_gradient * functional.pad(states[:, :-1], (0, 0, 1, 0)), input_gradient


def _parallel_scan(decays: Tensor, states: Tensor) -> Tensor:
    """Solve the recurrence in log2(length) rounds, each of which doubles how far a state reaches.

    A step per position would launch too many small kernels on a GPU.
    """
    decays, states, reach = decays.clone(), states.clone(), 1
    while reach < states.shape[1]:
        states[:, reach:] += decays[:, reach:] * states[:, :-reach]
        decays[:, reach:] = decays[:, reach:] * decays[:, :-reach]
        reach *= 2
    return states
