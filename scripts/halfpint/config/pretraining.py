"""Decide which of a run's models share one pre-training, and name each pre-training."""

import hashlib
from typing import NamedTuple

from halfpint.config.schema import Config
from halfpint.config.teachers import TrainedTeacher
from halfpint.config.training import Model, Pretraining, Student
from halfpint.formats.architecture import PRESETS
from halfpint.utils.files import sorted_json

DEFAULT, DEFAULT_TEACHER = "default", "default-teacher"  # These shapes follow the corpus's size.
KEEP_THE_WEIGHTS = {"checkpoint_every", "micro_batch_tokens"}  # A training resumes if they change.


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
    """Name each after its shape and settings alone, so that no other model's change renames it."""
    teachers = {"teacher": config.teacher, "back_translation": config.back_translation}
    users: dict[str, TrainedTeacher | Student] = {
        **{role: t for role, t in teachers.items() if isinstance(t, TrainedTeacher)},
        **{f"students.{name}": student for name, student in config.students.items()},
    }
    by_key = {}
    for key, user in users.items():
        if settings := user.pretraining:
            name, model = _normal_shape(user.model, key == "teacher")
            shared = SharedPretraining(name, model, settings)
            if keys := settings.model_dump(exclude_defaults=True, exclude=KEEP_THE_WEIGHTS):
                name += "." + hashlib.sha256(sorted_json(keys).encode()).hexdigest()[:8]
            by_key[key] = name, shared
    return by_key


def _normal_shape(model: Model, is_teacher: bool) -> tuple[str, Model]:
    """Return a shape's name, and one spelling for it, whether the config used a preset or not."""
    if model == Model():
        return DEFAULT_TEACHER if is_teacher else DEFAULT, model
    architecture = model.architecture(vocab_size=8, default_preset="micro")
    keys = {key: getattr(architecture, key) for key in (*PRESETS["micro"], "activation")}
    keys |= model.model_dump(include={"type"}, exclude_defaults=True)
    keys |= {"upsample": architecture.upsample} if architecture.upsample else {}
    presets = (name for name, preset in PRESETS.items() if keys == preset | {"activation": "relu"})
    return next(presets, "-".join(map(str, keys.values()))), Model(**keys)
