import numpy as np
import pytest
import torch
from torch.nn import functional

from halfpint import Translator
from halfpint.models.quantization import make_quantization_aware
from halfpint.training.losses import CrossEntropy
from helpers import DECODERS, random_ids, random_model
from trainings import model_and_batch


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("decoder", DECODERS)
def test_gradients_reach_every_weight_and_bias_through_fake_quantization(decoder, bf16):
    model, batch = model_and_batch(decoder)
    CrossEntropy(model, 0.1)(batch).backward()
    fp32_gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    model.zero_grad()
    make_quantization_aware(model, random_model())
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        loss = CrossEntropy(model, 0.1)(batch)
    loss.backward()

    assert fp32_gradients.keys() == model.architecture.shapes().keys()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name
        if not name.endswith("key.bias"):  # Softmax ignores a shift, so this one is zero.
            gradients = parameter.grad.flatten(), fp32_gradients[name].flatten()
            assert functional.cosine_similarity(*gradients, dim=0) > 0.95, name


def test_fake_quantization_gives_the_int8_engines_log_probabilities(tmp_path):
    model, batch = model_and_batch("ssru")
    make_quantization_aware(model, random_model())
    log_probs = model.embedding(model(batch.source, batch.target)).log_softmax(1)
    labels = batch.target.ids[batch.target.mask]
    trained = log_probs.gather(1, labels[:, None])[:, 0].detach().numpy()
    random_model().binarized().save(tmp_path / "model")
    deployed = (
        Translator(tmp_path / "model")
        .engine()
        .log_probabilities(random_ids(40, 1), random_ids(40, 2), batch_size=8)
    )
    assert np.median(np.abs(np.concatenate(deployed) - trained)) < 1e-4


def test_an_int8_starting_model_is_dequantized_without_loss():
    binarized = random_model().binarized()
    np.testing.assert_equal(
        binarized.as_fp32().binarized().tensors["embedding.weight"],
        binarized.tensors["embedding.weight"],
    )
    for name, tensor in binarized.as_fp32().tensors.items():
        np.testing.assert_allclose(tensor, random_model().tensors[name], atol=0.005)
