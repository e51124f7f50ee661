"""From a teacher's settings to its module. Only the module that is needed is imported."""

from pathlib import Path

from halfpint.config.teachers import CommandTeacher, HuggingFaceTeacher, TeacherSettings
from halfpint.teachers import Card, Teacher, command, halfpint_model


def describe(settings: TeacherSettings, folder: Path) -> Card:
    """Check that the teacher can do the job, and record which one it is."""
    match settings.teacher:
        case HuggingFaceTeacher() as config:
            from halfpint.teachers.huggingface import model

            return model.describe(config, settings.languages)
        case CommandTeacher() as config:
            return command.describe(config)
        case _:
            return halfpint_model.describe(settings, folder)


def open_teacher(
    settings: TeacherSettings, folder: Path, threads: int, *, gpu: bool, engine: str = "auto"
) -> Teacher:
    """With `gpu`, it uses one where HALFPINT_DEVICE allows that."""
    card = Card.load(folder, settings.role)
    match settings.teacher:
        case HuggingFaceTeacher() as config:
            from halfpint.teachers.huggingface import model

            return model.open_model(config, settings, card, folder, threads, gpu=gpu)
        case CommandTeacher() as config:
            return command.Program(config, settings.role)
        case _:
            return halfpint_model.OwnModel(folder / str(card.model), engine, threads, gpu=gpu)
