"""The inputs and settings of the rules in rules/teacher.smk and rules/distill.smk."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from halfpint.config.stages import MergeSettings, ShardSettings
from halfpint.config.teachers import (
    HalfpintTeacher,
    HuggingFaceTeacher,
    TeacherSettings,
    TrainedTeacher,
)
from halfpint.config.training import TrainSettings
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.pipeline.plan import REVISIONS, Plan, as_json
from halfpint.utils.files import sorted_json


@dataclass(frozen=True)
class Teaching:
    plan: Plan

    def cards(self) -> list[Path]:
        return [layout.teacher_card(role) for role in self.plan.config.teachers]

    def has_pretrained(self) -> bool:
        return any(own.kind == "huggingface" for own in self.plan.config.teachers.values())

    def finetuned_roles(self) -> list[Role]:
        return [
            role
            for role, teacher in self.plan.config.teachers.items()
            if isinstance(teacher, HuggingFaceTeacher) and teacher.train
        ]

    def roles_pattern(self, *, finetuned: bool) -> str:
        """Two rules write cards. This gives each role to one of them."""
        roles = [role for role in get_args(Role) if (role in self.finetuned_roles()) == finetuned]
        return "|".join(roles) or "nobody"

    def model(self, role: Role) -> list[Path]:
        """Its halfpint model file, if it has one."""
        match self.plan.config.teachers[role]:
            case TrainedTeacher():
                return [layout.trained_teacher(role)]
            case HalfpintTeacher():
                return [layout.copied_teacher(role)]
        return []

    def files(self, role: Role) -> list[Path]:
        """What a job that uses it waits for. The card stands for a fine-tuned model's folder."""
        return [layout.teacher_card(role), *self.model(role)]

    def settings(self, role: Role) -> str:
        config = self.plan.config
        return as_json(
            TeacherSettings(
                role=role,
                seed=config.seed,
                languages=config.languages_of(role),
                teacher=config.teachers[role],
            )
        )

    def identity(self, role: Role) -> str:
        """Its settings with checksums for places, so that moving the project reruns nothing."""
        config = self.plan.config
        teacher = config.teachers[role].model_dump(
            mode="json", exclude_defaults=True, exclude={"beam", "path", "folder"}
        )
        if checksum := self.plan.models_given.get(f"{role}.name"):
            teacher["name"] = checksum
        seed = config.seed if role in self.finetuned_roles() else None
        return sorted_json([teacher, config.languages.model_dump(), seed, REVISIONS["teacher"]])

    def train_settings(self, role: Role) -> str:
        config = self.plan.config
        teacher = config.teachers[role]
        assert isinstance(teacher, TrainedTeacher)
        return as_json(
            TrainSettings(
                revision=REVISIONS["train"],
                seed=config.seed,
                role=role,
                languages=config.languages_of(role),
                model=teacher.model,
                train=teacher.train,
            )
        )

    def decoding_options(self) -> str:
        engine = self.plan.engine if self.model("teacher") else "auto"
        return f"--engine {engine} --beam {self.plan.config.beam('teacher')}"

    def shards(self, role: Role) -> list[Path]:
        return layout.shards(role, self.plan.config.distill.shards)

    def shard_settings(self, role: Role, shard: str) -> str:
        config = self.plan.config
        return as_json(
            ShardSettings(
                revision=REVISIONS["distill"],
                shard=int(shard),
                shards=config.distill.shards,
                beam=config.beam(role),
                closest_to_reference=role == "teacher" and config.distill.closest_to_reference,
            )
        )

    def merge_settings(self, role: Role) -> str:
        config = self.plan.config
        return as_json(
            MergeSettings(
                role=role,
                shards=config.distill.shards,
                max_ratio=config.distill.max_ratio,
                tests=config.data.test_names,
                weighted=role == "teacher" and bool(config.data.weights),
            )
        )

    def distilled(self) -> list[Path]:
        files = (layout.distilled, layout.distilled_counts)
        return [file(role) for role in self.plan.config.distilled_roles for file in files]

    def translations(self) -> list[Path]:
        tests = self.plan.config.data.test_names if "teacher" in self.plan.config.teachers else []
        return list(map(layout.teacher_translation, tests))

    def reported(self) -> list[Path]:
        """What the summary needs of the teachers."""
        config = self.plan.config
        timing = [layout.TEACHER_TIMING] if "teacher" in config.teachers else []
        counts = map(layout.distilled_counts, config.distilled_roles)
        return [*self.cards(), *counts, *self.translations(), *timing]
