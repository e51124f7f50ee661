"""Hold both engines' traces to a forced pass in PyTorch, and their searches to the plain ones."""

import numpy as np
import pytest
import torch

from halfpint.formats.vocabulary import EOS
from halfpint.inference.translator import build_engine
from halfpint.models.quantization import build_inference_model
from halfpint.models.transformer import PaddedBatch
from helpers import DECODERS, random_dag, random_ids, random_model

ENGINES = pytest.mark.parametrize("engine", ["native", "torch"])
BEAMS = pytest.mark.parametrize("beam", [1, 3])


def search(engine, sources, beam):
    """Return each traced hypothesis with its source, once they equal the plain search's."""
    traced = engine.traced_n_best(sources, batch_size=4, beam=beam, scores=True)
    best = engine.translate(sources, batch_size=4, beam=beam, scores=True)
    assert [n_best[0][0] for n_best in traced] == best
    return [
        (source, *entry) for source, n_best in zip(sources, traced, strict=True) for entry in n_best
    ]


@ENGINES
@BEAMS
@pytest.mark.parametrize(("decoder", "heads"), list(zip(DECODERS, (2, 8), strict=True)))
def test_a_trace_has_each_tokens_probability_and_attention(engine, beam, decoder, heads):
    model_file = random_model(decoder, heads=heads, favour={"</s>": 2.5})
    model, engine = (
        build_inference_model(model_file, "fp32"),
        build_engine(model_file, "fp32", engine, 1),
    )
    for source, (ids, _), trace in search(engine, random_ids(9, longest=9), beam):
        sides = (PaddedBatch.from_ids([side], torch.device("cpu")) for side in (source, ids))
        with torch.no_grad():
            states, alignment = model.forward_with_alignment(*sides)
            log_probs = model.embedding(states).log_softmax(dim=1)[range(len(ids)), ids]
        np.testing.assert_allclose(trace.alignment, alignment[0], atol=1e-4)
        np.testing.assert_allclose(trace.log_probs, log_probs, atol=1e-3)


@ENGINES
@BEAMS
def test_a_dags_trace_has_probabilities_alone(engine, beam):
    engine = build_engine(random_dag(), "fp32", engine, 1)
    for source, (ids, _), trace in search(engine, random_ids(3, longest=6), beam):
        (expected,) = engine.log_probabilities([source], [[*ids, EOS]], batch_size=1)
        assert trace == (pytest.approx(expected[:-1], abs=1e-3), None)
