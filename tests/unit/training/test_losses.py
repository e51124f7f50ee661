import numpy as np
import pytest
import torch
from torch.nn import functional

from halfpint.models.quantization import build_inference_model
from halfpint.training.losses import CrossEntropy
from helpers import random_model
from trainings import model_and_batch


def test_the_chunked_loss_is_pytorchs_smoothed_cross_entropy():
    model, batch = model_and_batch("ssru")
    logits = model.embedding(model(batch.source, batch.target))
    targets = batch.target.ids[batch.target.mask]
    expected = functional.cross_entropy(logits, targets, label_smoothing=0.2)
    actual = CrossEntropy(model, 0.2)(batch) / len(targets)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (actual, expected))
    )


def test_the_word_level_loss_blends_in_the_teacher_except_on_augmented_pairs():
    model, batch = model_and_batch("ssru")
    teacher = build_inference_model(random_model("attention", width=16), "fp32")
    augmented = np.arange(40) % 3 == 0
    logits = model.embedding(model(batch.source, batch.target))
    teacher_logits = teacher.embedding(teacher(batch.source, batch.target))
    mask = batch.target.mask
    weights = 0.4 * torch.tensor(~augmented).repeat_interleave(mask.sum(dim=1))
    hard = functional.cross_entropy(
        logits, batch.target.ids[mask], label_smoothing=0.2, reduction="none"
    )
    soft = functional.cross_entropy(logits, teacher_logits.softmax(dim=1), reduction="none")
    expected = hard.lerp(soft, weights).mean()
    loss_function = CrossEntropy(model, 0.2, teacher)
    batch = batch._replace(teacher_weights=weights)
    actual = loss_function(batch) / len(logits)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (actual, expected))
    )
    with torch.autocast("cpu", torch.bfloat16):
        assert loss_function(batch).item() / len(logits) == pytest.approx(expected.item(), rel=0.02)
