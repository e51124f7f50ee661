"""Measure how much a model's loss depends on each of its layers, units, heads and channels."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from halfpint.formats.model_file import ModelFile
from halfpint.formats.tensor_file import Tensors
from halfpint.formats.vocabulary import EOS
from halfpint.models.layers import Attention, FeedForward
from halfpint.models.quantization import build_inference_model
from halfpint.models.transformer import PaddedBatch
from halfpint.pruning.slicing import CHANNELS
from halfpint.utils.iterables import batched

BATCH_PAIRS = 32

IdPair = tuple[list[int], list[int]]


class ImportanceMeter:
    """An `ImportanceMeter` runs a model, teacher-forced, on a sample of its training pairs."""

    def __init__(self, model: ModelFile, pairs: Sequence[IdPair]) -> None:
        self._model = build_inference_model(model, "fp32")
        by_length = sorted(pairs, key=lambda pair: len(pair[1]))  # This leaves little padding.
        self._batches = [
            [_pad(side) for side in zip(*batch, strict=True)]
            for batch in batched(by_length, BATCH_PAIRS)
        ]

    def taylor_scores(self) -> Tensors:
        """Return the importance of each block's units or heads by its name, and of `CHANNELS`.

        It is the first-order estimate of how much the loss changes without that part: the size of
        its activation times its gradient, summed over the tokens (Molchanov et al., 2017).
        """
        recorded: list[tuple[str, Tensor]] = []

        def record(name: str, module: nn.Module, inputs: Any, output: Tensor) -> None:
            # The weights are frozen, so that the backward pass computes no gradient for them.
            recorded.append((name, (output if name == CHANNELS else inputs[0]).requires_grad_()))

        probes: list[tuple[str, nn.Module]] = [(CHANNELS, self._model.dropout)]  # The embeddings.
        for name, block in self._model.named_modules():
            if isinstance(block, nn.LayerNorm):
                probes.append((CHANNELS, block))
            elif isinstance(block, FeedForward | Attention):
                probes.append(
                    (name, block.output if isinstance(block, Attention) else block.contract)
                )
        hooks = [module.register_forward_hook(partial(record, name)) for name, module in probes]

        scores: dict[str, Any] = defaultdict(float)
        for source, target in self._batches:
            recorded.clear()
            loss = self._summed_loss(source, target)
            gradients = torch.autograd.grad(loss, [activation for _, activation in recorded])
            for (name, activation), gradient in zip(recorded, gradients, strict=True):
                change = (activation.detach() * gradient).flatten(0, -2)
                if name != CHANNELS and not name.endswith("feed_forward"):
                    change = change.unflatten(1, (self._model.architecture.heads, -1)).sum(dim=2)
                scores[name] += change.abs().sum(dim=0).numpy()
        for hook in hooks:
            hook.remove()
        return dict(scores)

    def choose_layers(self, stack: str, count: int) -> list[int]:
        """Return the `count` layers to keep of the encoder or the decoder, by their indices.

        The layer without which the loss is lowest is dropped, and the rest are measured again,
        since two layers that can each be spared may be standing in for one another.
        """
        layers = getattr(self._model, stack)

        def loss_without(dropped: int) -> float:
            setattr(self._model, stack, nn.ModuleList(layers[i] for i in kept if i != dropped))
            return sum(self._summed_loss(*batch).item() for batch in self._batches)

        kept = list(range(len(layers)))
        while len(kept) > count:
            kept.remove(min(kept, key=loss_without))
        setattr(self._model, stack, layers)
        return kept

    def _summed_loss(self, source: PaddedBatch, target: PaddedBatch) -> Tensor:
        logits = self._model.embedding(self._model(source, target))
        return functional.cross_entropy(logits, target.flat_ids, reduction="sum")


def _pad(sentences: Sequence[list[int]]) -> PaddedBatch:
    return PaddedBatch.from_ids([[*ids, EOS] for ids in sentences], torch.device("cpu"))
