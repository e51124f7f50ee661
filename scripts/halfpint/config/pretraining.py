"""Decide which of a run's models share one pre-training, and name each pre-training."""

from typing import NamedTuple

from halfpint.config.schema import Config
from halfpint.config.teachers import TrainedTeacher
from halfpint.config.training import Model, Pretraining, Student
from halfpint.formats.architecture import PRESETS

DEFAULT, DEFAULT_TEACHER = "default", "default-teacher"  # These shapes follow the corpus's size.


class SharedPretraining(NamedTuple):
    """Models for which all of this is equal start from the same weights."""

    shape: str
    model: Model
    settings: Pretraining


def pretrainings(config: Config) -> dict[str, SharedPretraining]:
    """Return the run's distinct pre-trainings, by name."""
    return dict(_named(config).values())


def pretraining_name(config: Config, key: str) -> str | None:
    """Return the pre-training that a model starts from. `key` is a role, or `students.NAME`."""
    return named[key][0] if key in (named := _named(config)) else None


def _named(config: Config) -> dict[str, tuple[str, SharedPretraining]]:
    """Name each after its shape. Other settings for the same shape add their first model's name."""
    teachers = {"teacher": config.teacher, "back_translation": config.back_translation}
    users: dict[str, TrainedTeacher | Student] = {
        **{role: t for role, t in teachers.items() if isinstance(t, TrainedTeacher)},
        **{f"students.{name}": student for name, student in config.students.items()},
    }
    names: dict[SharedPretraining, str] = {}
    by_key = {}
    for key, user in users.items():
        if settings := user.pretraining:
            shared = SharedPretraining(*_normal_shape(user.model, key == "teacher"), settings)
            name = f"{shared.shape}.{key}" if shared.shape in names.values() else shared.shape
            by_key[key] = names.setdefault(shared, name), shared
    return by_key


def _normal_shape(model: Model, is_teacher: bool) -> tuple[str, Model]:
    """Return a shape's name, and one spelling for it, whether the config used a preset or not."""
    if model == Model():
        return DEFAULT_TEACHER if is_teacher else DEFAULT, model
    architecture = model.architecture(vocab_size=8, default_preset="micro")
    keys = {key: getattr(architecture, key) for key in (*PRESETS["micro"], "activation")}
    presets = (name for name, preset in PRESETS.items() if keys == preset | {"activation": "relu"})
    return next(presets, "-".join(map(str, keys.values()))), Model(**keys)
