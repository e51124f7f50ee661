"""Check the Transformer against an independent implementation of Marian's forward pass."""

import numpy as np
import pytest

from halfpint.inference.torch_engine import TorchEngine
from helpers import DECODERS, random_ids, random_model


def marian_log_probabilities(model, source, target):
    """Return one target's log-probabilities from Marian's forward pass, written out in float64."""
    arch = model.architecture
    weights = {name: tensor.astype(float) for name, tensor in model.tensors.items()}
    width, table = arch.width, weights["embedding.weight"]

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
        heads = zip(*(np.hsplit(part, arch.heads) for part in parts), strict=True)
        attended = np.hstack(
            [softmax(q @ k.T / np.sqrt(q.shape[1]) + mask) @ v for q, k, v in heads]
        )
        return norm(block, x + linear(f"{block}.output", attended))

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
    for layer in (f"encoder.{index}" for index in range(arch.encoder_layers)):
        memory = feed_forward(f"{layer}.feed_forward", attend(f"{layer}.attention", memory, memory))
    x = embed(np.vstack([np.zeros(width), table[target[:-1]]]))
    future = np.triu(np.full((len(x), len(x)), -np.inf), 1)
    for layer in (f"decoder.{index}" for index in range(arch.decoder_layers)):
        history = f"{layer}.history"
        x = ssru(history, x) if arch.decoder == "ssru" else attend(history, x, x, future)
        x = feed_forward(f"{layer}.feed_forward", attend(f"{layer}.context", x, memory))
    return np.log(softmax(linear("embedding", x)))[range(len(target)), target]


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_padded_batch_gives_marians_forward_pass(decoder):
    model, sources, targets = random_model(decoder), random_ids(9, seed=1), random_ids(9, seed=2)
    scores = TorchEngine(model, "fp32", 1).log_probabilities(sources, targets, batch_size=9)
    for source, target, log_probs in zip(sources, targets, scores, strict=True):
        assert log_probs == pytest.approx(marian_log_probabilities(model, source, target), abs=2e-5)
