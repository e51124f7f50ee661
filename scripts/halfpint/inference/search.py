"""Run greedy and beam search in PyTorch. Both drop finished sentences from the batch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from halfpint.formats.quantize import Floats
from halfpint.formats.vocabulary import EOS, UNKNOWN
from halfpint.inference.engine import Hypothesis, Ids
from halfpint.models.ensemble import Ensemble
from halfpint.models.transformer import DecoderState


class Step(NamedTuple):
    """A `Step` is what the model computed for one token. A search keeps them only with `traces`."""

    log_prob: float
    alignment: Floats  # Over the padded source.


Result = tuple[Hypothesis, list[Step]]


def greedy(
    model: Ensemble, state: DecoderState, max_lengths: list[int], scores: bool, traces: bool = False
) -> list[Result]:
    """Return each sentence's greedy translation. Unless `scores` is set, its score is NaN."""
    steps: list[list[Step]] = [[] for _ in max_lengths]
    outputs: list[Ids] = [[] for _ in max_lengths]
    log_probs = [0.0 if scores else math.nan for _ in max_lengths]
    active = list(range(len(max_lengths)))
    previous = None
    while active:
        best, previous = _next_token_scores(model, previous, state, normalize=scores).max(dim=1)
        alignment, unfinished = model.alignment(state).cpu().numpy() if traces else None, []
        for row, (token, score) in enumerate(zip(previous.tolist(), best.tolist(), strict=True)):
            sentence = active[row]
            outputs[sentence].append(token)
            log_probs[sentence] += score
            if alignment is not None:
                steps[sentence].append(Step(score if scores else math.nan, alignment[row]))
            if token != EOS and state.position < max_lengths[sentence]:
                unfinished.append(row)
        if len(unfinished) < len(active):
            active = [active[row] for row in unfinished]
            rows = torch.tensor(unfinished, dtype=torch.long, device=previous.device)
            state.select_rows(rows)
            previous = previous[rows]
    return list(zip(map(_hypothesis, outputs, log_probs), steps, strict=True))


def beam_search(
    model: Ensemble, state: DecoderState, max_lengths: list[int], beam: int, traces: bool = False
) -> list[list[Result]]:
    """Return each sentence's n-best list. As in Marian, a finished hypothesis shrinks its beam."""
    device = state.source_mask.device
    finished: list[list[Result]] = [[] for _ in max_lengths]
    prefixes: dict[int, list[Ids]] = {sentence: [[]] for sentence in range(len(max_lengths))}
    log_probs = torch.zeros(len(max_lengths), device=device)
    steps: list[list[Step]] = [[] for _ in max_lengths]  # By row.
    previous = None
    while prefixes:
        token_scores = _next_token_scores(model, previous, state, normalize=True)
        alignment = model.alignment(state).cpu().numpy() if traces else None
        candidates = log_probs[:, None] + token_scores
        best = candidates.topk(min(beam, candidates.shape[1] - 2))  # Less <unk> and EOS.
        scores, tokens = best.values.tolist(), best.indices.tolist()
        survivors: dict[int, list[Ids]] = {}
        parents, new_log_probs, last_tokens, new_steps = [], [], [], []
        first_row = 0
        for sentence, sentence_prefixes in prefixes.items():
            ranked = sorted(
                (-score, row, token)
                for row in range(first_row, first_row + len(sentence_prefixes))
                for score, token in zip(scores[row], tokens[row], strict=True)
                if score != -math.inf  # A shortlist may allow fewer pieces than the beam size.
            )
            for cost, row, token in ranked[: beam - len(finished[sentence])]:
                ids = [*sentence_prefixes[row - first_row], token]
                trace = steps[row]
                if alignment is not None:
                    trace = [*trace, Step(token_scores[row, token].item(), alignment[row])]
                if token == EOS or len(ids) == max_lengths[sentence]:
                    finished[sentence].append((_hypothesis(ids, -cost), trace))
                else:
                    survivors.setdefault(sentence, []).append(ids)
                    parents.append(row)
                    new_log_probs.append(-cost)
                    last_tokens.append(token)
                    new_steps.append(trace)
            first_row += len(sentence_prefixes)
        prefixes, steps = survivors, new_steps
        state.select_rows(torch.tensor(parents, dtype=torch.long, device=device))
        log_probs = torch.tensor(new_log_probs, device=device)
        previous = torch.tensor(last_tokens, device=device)
    return [sorted(results, key=lambda result: -result[0].score) for results in finished]


def _next_token_scores(
    model: Ensemble, previous: Tensor | None, state: DecoderState, *, normalize: bool
) -> Tensor:
    """Run one step. Return logits or log-probabilities, with -inf for the forbidden tokens."""
    scores = model.step(previous, state)
    if state.forbidden is not None:
        scores.masked_fill_(state.forbidden, -math.inf)
    if normalize:
        scores = scores.log_softmax(dim=1)
    scores[:, UNKNOWN] = -math.inf
    if previous is None:
        scores[:, EOS] = -math.inf
    return scores


def _hypothesis(ids: Ids, log_prob: float) -> Hypothesis:
    return Hypothesis(ids[:-1] if ids[-1] == EOS else ids, log_prob / len(ids))
