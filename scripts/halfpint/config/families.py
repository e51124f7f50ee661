"""Refuse, before any job, what the config asks of a model whose family cannot do it."""

from halfpint.config.preflight import Preflight, parent_key
from halfpint.config.section import Section
from halfpint.config.teachers import TrainedTeacher
from halfpint.config.training import Training
from halfpint.formats.families import FAMILIES, Family


def check_families(preflight: Preflight) -> None:
    config, models = preflight.config, preflight.models
    families = []
    for name, student in config.students.items():
        parent = models.get(parent_key(name))
        family = parent.architecture.family if parent else FAMILIES[student.model.type]
        _check_trainings(f"students.{name}.", student, family)
        families.append(family)
    for role in ("teacher", "back_translation"):
        if isinstance(teacher := getattr(config, role), TrainedTeacher):
            FAMILIES[teacher.model.type].require("teach", f"{role}.model.type", "Remove this key")
        family = FAMILIES["transformer"]
        if teacher.kind == "parent":
            family = preflight.parent_of(config.parent_students[0]).architecture.family
        _check_trainings(f"{role}.", teacher, family)
    if all(family is families[0] for family in families):  # Or else some student has use for a key.
        _check_trainings("", config, families[0])
    if config.distill.word_level:
        teachers = [models["teacher.path"].architecture.family] if "teacher.path" in models else []
        for family in (*families, *teachers):
            family.require("word_level", "distill.word_level", "Remove this key")


def _check_trainings(prefix: str, section: Section, family: Family) -> None:
    """Check the keys of each training directly under `section`."""
    for name, training in section:
        for key in family.unsupported if isinstance(training, Training) else ():
            if getattr(training, key, None):
                family.require(key, f"{prefix}{name}.{key}", "Remove this key")
