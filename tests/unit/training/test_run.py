import pytest

from halfpint import HalfpintError
from halfpint.config.training import TrainSettings
from halfpint.training.run import train
from helpers import random_model
from trainings import run_training


def test_a_word_level_teacher_with_another_vocabulary_is_refused(folder):
    random_model().save(folder / "teacher")
    settings = TrainSettings(languages={"source": "en", "target": "de"}, word_level=0.5)
    files = {name: folder / name for name in ("teacher", "checkpoint", "output")}
    with pytest.raises(HalfpintError, match="another vocabulary"):
        train(settings, folder=folder, start=None, threads=1, **files)


def test_a_model_records_guided_alignment_only_while_its_training_keeps_it(folder):
    assert run_training(folder, guided_alignment=0.1).guided_alignment
    for weight in (0.1, 0):
        finetuned = run_training(folder, "qat", guided_alignment=weight, finetune={"updates": 2})
        assert finetuned.guided_alignment == (weight > 0 or finetuned.selected_update == 0)
    assert not run_training(folder).guided_alignment
    finetuned = run_training(folder, "qat", guided_alignment=0.1, finetune={"updates": 2})
    assert not finetuned.guided_alignment  # It is too short to teach it.
