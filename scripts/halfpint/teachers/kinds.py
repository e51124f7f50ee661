"""Map the config's `kind` to the class that implements it."""

from typing import Any

from halfpint.config.schema import Config
from halfpint.config.teachers import TeacherSettings
from halfpint.formats.layout import Role
from halfpint.teachers.base import TeacherKind
from halfpint.teachers.command import CommandKind
from halfpint.teachers.halfpint_model import HalfpintKind, ParentKind, TrainedKind
from halfpint.teachers.huggingface import HuggingFaceKind

KINDS: dict[str, type[TeacherKind[Any]]] = {
    "train": TrainedKind,
    "halfpint": HalfpintKind,
    "parent": ParentKind,
    "huggingface": HuggingFaceKind,
    "command": CommandKind,
}


def teacher_kind(settings: TeacherSettings) -> TeacherKind[Any]:
    return KINDS[settings.teacher.kind](settings)


def configured_teachers(config: Config) -> dict[Role, TeacherKind[Any]]:
    """Return the run's teacher and its back-translation model, where it has them, by role."""
    return {role: teacher_kind(_settings(config, role)) for role in config.teachers}


def _settings(config: Config, role: Role) -> TeacherSettings:
    teacher, languages = config.teachers[role], config.languages_of(role)
    settings = TeacherSettings(
        role=role,
        seed=config.seed,
        languages=languages,
        teacher=teacher,
        both_directions=config.teacher_goes_both_ways,
    )
    if teacher.kind != "parent":
        return settings
    name = config.students[config.parent_students[0]].parent_name
    return settings.model_copy(update={"parent_name": name, "adapts": config.adapts_parent})
