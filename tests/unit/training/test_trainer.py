import numpy as np
import pytest

from halfpint import HalfpintError
from halfpint.training.state import CHECKPOINT_FORMAT, ValidationScore
from trainings import (
    run_training,
)


def test_too_high_a_learning_rate_is_named_and_nan_is_never_saved(folder):
    with pytest.raises(HalfpintError, match=r"NaN or infinite at update \d.*Lower learning_rate"):
        run_training(folder, learning_rate=1e30, checkpoint_every=1, warmup_updates=5)
    assert not (folder / "model").exists()
    for checkpoint in folder.glob("*.ckpt"):
        _, tensors = CHECKPOINT_FORMAT.read(checkpoint)
        assert all(np.isfinite(tensor).all() for tensor in tensors.values())


def test_less_patience_starts_again_if_it_would_have_stopped_before_the_best(
    folder, capsys, monkeypatch
):
    scores = iter([1, 0, 0, 2, 1, 0, 0])
    monkeypatch.setattr(
        "halfpint.training.tasks.validate", lambda *_: ValidationScore(next(scores), 1)
    )
    assert run_training(folder, updates=4, validate_every=1, patience=3).selected_update == 4
    assert run_training(folder, updates=4, validate_every=1, patience=2).selected_update == 1
    assert "patience changed" in capsys.readouterr().err
