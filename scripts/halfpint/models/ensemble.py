"""Decode with several models at once, by the mean of their logits."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from halfpint.models.transformer import DecoderState, PaddedBatch, Transformer


class Ensemble:
    """An `Ensemble` decodes as a `Transformer` does. Its state lists all its members' layers."""

    def __init__(self, members: Sequence[Transformer]) -> None:
        self._members = members

    def encode(self, source: PaddedBatch) -> DecoderState:
        states = [member.encode(source) for member in self._members]
        caches = [cache for state in states for cache in state.source_caches]
        return DecoderState(states[0].source_mask, caches, target_caches=[() for _ in caches])

    def step(self, previous: Tensor | None, state: DecoderState) -> Tensor:
        logits, layers = [], slice(0, 0)
        for member in self._members:
            layers = slice(layers.stop, layers.stop + len(member.decoder))
            member_state = replace(
                state,
                source_caches=state.source_caches[layers],
                target_caches=state.target_caches[layers],
            )
            logits.append(member.step(previous, member_state))
            state.target_caches[layers] = member_state.target_caches
        state.position, state.context_input = state.position + 1, member_state.context_input
        return _mean(logits)

    def alignment(self, state: DecoderState) -> Tensor:
        """Return the last member's attention to each source token, in the last step."""
        return self._members[-1].alignment(state)[:, 0]

    def logits(self, source: PaddedBatch, target: PaddedBatch) -> Tensor:
        """Return the logits of each real target token, teacher-forced."""
        return _mean([member.embedding(member(source, target)) for member in self._members])


def _mean(logits: list[Tensor]) -> Tensor:
    return logits[0] if len(logits) == 1 else torch.stack(logits).mean(dim=0)
