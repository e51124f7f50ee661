import pytest

from halfpint import HalfpintError
from halfpint.config.training import TrainSettings
from halfpint.training.run import train
from helpers import random_model


def test_a_word_level_teacher_with_another_vocabulary_is_refused(folder):
    random_model().save(folder / "teacher")
    settings = TrainSettings(languages={"source": "en", "target": "de"}, word_level=0.5)
    files = {name: folder / name for name in ("teacher", "checkpoint", "output")}
    with pytest.raises(HalfpintError, match="another vocabulary"):
        train(settings, folder=folder, start=None, threads=1, **files)
