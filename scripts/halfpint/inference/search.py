"""Greedy and beam search. Both drop a sentence from the batch as soon as it is done."""

import math

import torch
from torch import Tensor

from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.engine import Hypothesis, Ids, best_first
from halfpint.models.transformer import DecoderState, Transformer


def greedy(
    model: Transformer, state: DecoderState, limits: list[int], scores: bool
) -> list[Hypothesis]:
    outputs: list[Ids] = [[] for _ in limits]
    totals = [0.0 if scores else math.nan for _ in limits]
    active = list(range(len(limits)))
    previous = None
    while active:
        values, previous = _next_pieces(model, previous, state, normalize=scores).max(dim=1)
        going_on = []
        for row, (piece, value) in enumerate(zip(previous.tolist(), values.tolist(), strict=True)):
            sentence = active[row]
            outputs[sentence].append(piece)
            totals[sentence] += value
            if piece != EOS and state.position < limits[sentence]:
                going_on.append(row)
        if len(going_on) < len(active):
            active = [active[row] for row in going_on]
            rows = torch.tensor(going_on, dtype=torch.long, device=previous.device)
            state.keep(rows)
            previous = previous[rows]
    return [_hypothesis(ids, total) for ids, total in zip(outputs, totals, strict=True)]


def beam_search(
    model: Transformer, state: DecoderState, limits: list[int], beam: int
) -> list[list[Hypothesis]]:
    """Each hypothesis that ends narrows its sentence's beam by one, as in Marian."""
    device = state.source_mask.device
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    prefixes: dict[int, list[Ids]] = {sentence: [[]] for sentence in range(len(limits))}
    totals = torch.zeros(len(limits), device=device)
    previous = None
    while prefixes:
        candidates = totals[:, None] + _next_pieces(model, previous, state, normalize=True)
        best = candidates.topk(min(beam, candidates.shape[1] - 2))
        values, pieces = best.values.tolist(), best.indices.tolist()
        survivors: dict[int, list[Ids]] = {}
        parents, new_totals, first_row = [], [], 0
        for sentence, own in prefixes.items():
            ranked = sorted(
                (-value, row, piece)
                for row in range(first_row, first_row + len(own))
                for value, piece in zip(values[row], pieces[row], strict=True)
                if value != -math.inf  # A shortlist may allow fewer pieces than the beam has.
            )
            for cost, row, piece in ranked[: beam - len(finished[sentence])]:
                ids = [*own[row - first_row], piece]
                if piece == EOS or len(ids) == limits[sentence]:
                    finished[sentence].append(_hypothesis(ids, -cost))
                else:
                    survivors.setdefault(sentence, []).append(ids)
                    parents.append(row)
                    new_totals.append(-cost)
            first_row += len(own)
        prefixes = survivors
        state.keep(torch.tensor(parents, dtype=torch.long, device=device))
        totals = torch.tensor(new_totals, device=device)
        previous = torch.tensor(
            [ids[-1] for own in prefixes.values() for ids in own], device=device
        )
    return [best_first(own) for own in finished]


def _next_pieces(
    model: Transformer, previous: Tensor | None, state: DecoderState, *, normalize: bool
) -> Tensor:
    values = model.step(previous, state)
    if state.forbidden is not None:
        values.masked_fill_(state.forbidden, -math.inf)
    if normalize:
        values = values.log_softmax(dim=1)
    values[:, UNKNOWN] = -math.inf
    if previous is None:
        values[:, EOS] = -math.inf
    return values


def _hypothesis(ids: Ids, total: float) -> Hypothesis:
    return Hypothesis(ids[:-1] if ids[-1] == EOS else ids, total / len(ids))
