import numpy as np

from halfpint.formats.model_file import ModelFile
from halfpint.models.transformer import Transformer
from halfpint.training.checkpoints import Checkpoints
from halfpint.training.optimizers import Optimizers
from halfpint.training.state import CHECKPOINT_FORMAT, TrainingState
from helpers import FIXTURES
from trainings import make_recipe, run_training


def test_a_format_1_checkpoint_still_resumes():
    model_file = ModelFile.load(FIXTURES / "format-1/model.fp32.safetensors")
    model = Transformer(model_file.architecture)
    state = TrainingState(model, Optimizers.for_transformer(model, make_recipe()))
    Checkpoints(FIXTURES / "format-1/checkpoint.safetensors", state, make_recipe()).resume()
    assert state.update == state.best.update == model_file.selected_update
    np.testing.assert_equal(state.best.tensors, model_file.tensors)
    np.testing.assert_equal(model.export_tensors(), model_file.tensors)
    _, saved = CHECKPOINT_FORMAT.read(FIXTURES / "format-1/checkpoint.safetensors")
    restored = {name: value.numpy() for name, value in state.optimizers.named_state().items()}
    np.testing.assert_equal(restored, {k: v for k, v in saved.items() if k.startswith("optimizer")})


def test_other_settings_are_not_resumed_and_the_log_says_why(folder, capsys):
    run_training(folder)
    run_training(folder, dropout=0.2, seed=2)
    assert "dropout, seed changed. Starting again." in capsys.readouterr().err


def test_a_training_resumes_with_smaller_micro_batches(folder, capsys):
    run_training(folder)
    run_training(folder, micro_batch_tokens=200)
    assert "resumed from update" in capsys.readouterr().err
