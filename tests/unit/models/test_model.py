"""The PyTorch model and its searches."""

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


def marian_log_probabilities(model, source, target):
    """Marian's forward pass, written out in float64 for one sentence."""
    shape = model.architecture
    weights = {name: tensor.astype(float) for name, tensor in model.tensors.items()}
    width, table = shape.width, weights["embedding.weight"]

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(block, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{block}.norm.weight"] + weights[f"{block}.norm.bias"]

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(1, keepdims=True)

    def attend(block, x, memory, mask=0):
        parts = (
            linear(f"{block}.query", x),
            linear(f"{block}.key", memory),
            linear(f"{block}.value", memory),
        )
        heads = zip(*(np.hsplit(part, shape.heads) for part in parts), strict=True)
        mixed = np.hstack([softmax(q @ k.T / np.sqrt(q.shape[1]) + mask) @ v for q, k, v in heads])
        return norm(block, x + linear(f"{block}.output", mixed))

    def feed_forward(block, x):
        return norm(block, x + linear(f"{block}.contract", linear(f"{block}.expand", x).clip(0)))

    def ssru(block, x):
        states = [np.zeros(width)]
        for token in x:
            gate = 1 / (1 + np.exp(-linear(f"{block}.gate", token)))
            states.append(gate * states[-1] + (1 - gate) * linear(f"{block}.candidate", token))
        return norm(block, x + np.array(states[1:]).clip(0))

    def embed(rows):
        angles = np.outer(range(len(rows)), 10000 ** -np.linspace(0, 1, width // 2))
        return np.sqrt(width) * rows + np.hstack([np.sin(angles), np.cos(angles)])

    memory = embed(table[source])
    for layer in (f"encoder.{index}" for index in range(shape.encoder_layers)):
        memory = feed_forward(f"{layer}.feed_forward", attend(f"{layer}.attention", memory, memory))
    x = embed(np.vstack([np.zeros(width), table[target[:-1]]]))
    future = np.triu(np.full((len(x), len(x)), -np.inf), 1)
    for layer in (f"decoder.{index}" for index in range(shape.decoder_layers)):
        history = f"{layer}.history"
        x = ssru(history, x) if shape.decoder == "ssru" else attend(history, x, x, future)
        x = feed_forward(f"{layer}.feed_forward", attend(f"{layer}.context", x, memory))
    return np.log(softmax(linear("embedding", x)))[range(len(target)), target]


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_padded_batch_gives_marians_forward_pass(decoder):
    model, sources, targets = random_model(decoder), random_ids(9, seed=1), random_ids(9, seed=2)
    scores = TorchEngine(model, "fp32", 1).log_probabilities(sources, targets, batch_size=9)
    for source, target, own in zip(sources, targets, scores, strict=True):
        assert own == pytest.approx(marian_log_probabilities(model, source, target), abs=2e-5)


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("decoder", DECODERS)
def test_searches_report_the_true_score_of_what_they_return(decoder, beam):
    engine = TorchEngine(random_model(decoder, favour={"</s>": 2.5}), "fp32", 1)
    sources = random_ids(24, longest=6)
    found = engine.translate(sources, batch_size=8, beam=beam, scores=True)
    targets = [
        [*ids, 0][: max_output_length(source)]
        for source, (ids, _) in zip(sources, found, strict=True)
    ]
    scores = engine.log_probabilities(sources, targets, batch_size=8)
    assert [score for _, score in found] == pytest.approx(
        [np.mean(own) for own in scores], abs=1e-4
    )
    assert len({len(target) for target in targets}) > 3  # Sentences did leave the batch early.


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_beam_of_one_is_greedy(decoder):
    model = build_inference_model(random_model(decoder, favour={"</s>": 2.5}), "fp32")
    source, limits = PaddedBatch.of(random_ids(10), torch.device("cpu")), list(range(5, 15))
    expected = greedy(model, model.encode(source), limits, scores=True)
    found = beam_search(model, model.encode(source), limits, beam=1)
    assert [ids for ((ids, _),) in found] == [ids for ids, _ in expected]


def test_a_beam_that_holds_every_candidate_finds_the_best():
    stored = random_model()
    pieces = [300, 301, 302]
    stored.tensors["embedding.bias"][pieces] = 40
    model, engine = build_inference_model(stored, "fp32"), TorchEngine(stored, "fp32", 1)
    candidates = [list(ids) for ids in product(pieces, repeat=3)]
    for source in random_ids(5):
        scores = engine.log_probabilities([source] * 27, candidates, batch_size=27)
        state = model.encode(PaddedBatch.of([source], torch.device("cpu")))
        (found,) = beam_search(model, state, [3], beam=27)
        expected = sorted(np.mean(scores, axis=1), reverse=True)
        assert [score for _, score in found] == pytest.approx(expected, abs=1e-4)
