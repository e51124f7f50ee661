"""Test greedy and beam search in PyTorch."""

from itertools import product

import numpy as np
import pytest
import torch

from halfpint.inference.engine import max_output_length
from halfpint.inference.search import beam_search, greedy
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.quantization import build_inference_model
from halfpint.models.transformer import PaddedBatch
from helpers import DECODERS, random_ids, random_model


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("decoder", DECODERS)
def test_searches_report_the_true_score_of_what_they_return(decoder, beam):
    engine = TorchEngine(random_model(decoder, favour={"</s>": 2.5}), "fp32", 1)
    sources = random_ids(24, longest=6)
    hypotheses = engine.translate(sources, batch_size=8, beam=beam, scores=True)
    targets = [
        [*ids, 0][: max_output_length(source)]
        for source, (ids, _) in zip(sources, hypotheses, strict=True)
    ]
    scores = engine.log_probabilities(sources, targets, batch_size=8)
    assert [score for _, score in hypotheses] == pytest.approx(
        [np.mean(log_probs) for log_probs in scores], abs=1e-4
    )
    assert len({len(target) for target in targets}) > 3  # Sentences did leave the batch early.


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_beam_of_one_is_greedy(decoder):
    model = build_inference_model(random_model(decoder, favour={"</s>": 2.5}), "fp32")
    source, max_lengths = (
        PaddedBatch.from_ids(random_ids(10), torch.device("cpu")),
        list(range(5, 15)),
    )
    expected = greedy(model, model.encode(source), max_lengths, scores=True)
    hypotheses = beam_search(model, model.encode(source), max_lengths, beam=1)
    assert [best.ids for ((best, _),) in hypotheses] == [best.ids for best, _ in expected]


def test_a_beam_that_holds_every_candidate_finds_the_best():
    model_file = random_model()
    pieces = [300, 301, 302]
    model_file.tensors["embedding.bias"][pieces] = 40
    model, engine = build_inference_model(model_file, "fp32"), TorchEngine(model_file, "fp32", 1)
    candidates = [list(ids) for ids in product(pieces, repeat=3)]
    for source in random_ids(5):
        scores = engine.log_probabilities([source] * 27, candidates, batch_size=27)
        state = model.encode(PaddedBatch.from_ids([source], torch.device("cpu")))
        (hypotheses,) = beam_search(model, state, [3], beam=27)
        expected = sorted(np.mean(scores, axis=1), reverse=True)
        assert [entry.score for entry, _ in hypotheses] == pytest.approx(expected, abs=1e-4)
