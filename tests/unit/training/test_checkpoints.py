import numpy as np

from halfpint.formats.model_file import ModelFile
from halfpint.models.transformer import Transformer
from halfpint.training.checkpoints import Checkpoints
from halfpint.training.optimizers import build_optimizers
from halfpint.training.state import TrainingState
from helpers import FIXTURES
from trainings import make_recipe, run_training


def test_a_format_1_checkpoint_still_resumes():
    model_file = ModelFile.load(FIXTURES / "format-1/model.fp32.safetensors")
    model = Transformer(model_file.architecture)
    state = TrainingState(model, build_optimizers(model, make_recipe()))
    Checkpoints(FIXTURES / "format-1/checkpoint.safetensors", state, make_recipe()).resume()
    assert state.update == state.best.update == model_file.selected_update
    np.testing.assert_equal(state.best.tensors, model_file.tensors)
    np.testing.assert_equal(model.export_tensors(), model_file.tensors)
    assert sum(len(optimizer.state) for optimizer in state.optimizers) == len(model_file.tensors)


def test_other_settings_are_not_resumed_and_the_log_says_why(folder, capsys):
    run_training(folder)
    run_training(folder, dropout=0.2, seed=2)
    assert "dropout, seed changed. Starting again." in capsys.readouterr().err
