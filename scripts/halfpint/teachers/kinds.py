"""Map the config's `kind` to the class that implements it."""

from typing import Any

from halfpint.config.schema import Config
from halfpint.config.teachers import TeacherSettings
from halfpint.formats.layout import Role
from halfpint.teachers.base import TeacherKind
from halfpint.teachers.command import CommandKind
from halfpint.teachers.halfpint_model import HalfpintKind, TrainedKind
from halfpint.teachers.huggingface import HuggingFaceKind

KINDS: dict[str, type[TeacherKind[Any]]] = {
    "train": TrainedKind,
    "halfpint": HalfpintKind,
    "huggingface": HuggingFaceKind,
    "command": CommandKind,
}


def teacher_kind(settings: TeacherSettings) -> TeacherKind[Any]:
    return KINDS[settings.teacher.kind](settings)


def configured_teachers(config: Config) -> dict[Role, TeacherKind[Any]]:
    """Return the run's teacher and its back-translation model, where it has them, by role."""
    return {
        role: teacher_kind(
            TeacherSettings(
                role=role, seed=config.seed, languages=config.languages_of(role), teacher=teacher
            )
        )
        for role, teacher in config.teachers.items()
    }
