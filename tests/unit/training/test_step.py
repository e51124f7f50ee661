import numpy as np
import pytest
import torch

from halfpint.models.layers import Dropout
from halfpint.training import devices
from halfpint.training.state import CHECKPOINT_FORMAT
from trainings import run_training


@pytest.mark.usefixtures("each_backend")
def test_accumulating_micro_batches_gives_the_same_gradient(folder):
    def first_moment(name, **keys):
        run_training(folder, name, updates=1, dropout=0, optimizer="adamw", **keys)
        _, tensors = CHECKPOINT_FORMAT.read(folder / f"{name}.ckpt")
        return np.concatenate(
            [tensors[key].ravel() for key in sorted(tensors) if key.endswith("exp_avg")]
        )

    np.testing.assert_allclose(
        first_moment("split", micro_batch_tokens=70), first_moment("whole"), atol=1e-6
    )


def test_training_under_autocast_keeps_fp32_weights(folder, monkeypatch, capsys):
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: True)
    monkeypatch.setenv("HALFPINT_TRAINING_KERNEL", "torch")
    assert run_training(folder, precision="bf16").tensors["embedding.weight"].dtype == np.float32
    assert "in bf16 autocast" in capsys.readouterr().err


@pytest.mark.parametrize("probability", [0.05, 0.5, 0.9])
def test_dropout_zeroes_its_fraction_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    dropout, ones = Dropout(probability), torch.ones(3, 333, 301)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean().item() == pytest.approx(probability, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)
    assert dropout.eval()(ones).equal(ones)
