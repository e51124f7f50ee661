"""What each of a student's trainings reads: the inputs and settings of rules/train.smk.

A stage is `fp32`, `baseline`, `qat8` or `qat4`. A fine-tune learns from what the fp32 student did.
"""

from dataclasses import dataclass
from pathlib import Path

from halfpint.config.stages import MixSettings
from halfpint.config.training import TrainSettings
from halfpint.formats import layout
from halfpint.pipeline.plan import REVISIONS, Plan, as_json
from halfpint.pipeline.teaching import Teaching

FINETUNES = ("qat8", "qat4")
SELF_DISTILLATION = 0.5  # The weight of the fp32 student's distributions, for 4 bits.


@dataclass(frozen=True)
class Lessons:
    plan: Plan

    def inputs(self, student: str, stage: str) -> list[Path]:
        data = self.data(student, stage)
        names = (layout.IDS, layout.LENGTHS) if data == layout.ENCODED else layout.MIXED_FILES
        start = [layout.model(student, "fp32")] if stage in FINETUNES else []
        return [
            *(data / name for name in names),
            self.vocabulary_file(student),
            layout.VALID_PAIRS,
            *start,
            *self.word_level_teacher(student, stage),
        ]

    def options(self, student: str, stage: str) -> list[str]:
        options = ["--start", str(start)] if (start := self.start(student, stage)) else []
        if (data := self.data(student, stage)) != layout.ENCODED:
            options += ["--data", str(data)]
        for teacher in self.word_level_teacher(student, stage):
            options += ["--teacher", str(teacher)]
        return options

    def settings(self, student: str, stage: str) -> str:
        config, own = self.plan.config, self.plan.config.students[student]
        word_levels = {"baseline": 0, "qat4": SELF_DISTILLATION}
        for_bergamot = "bergamot" in config.targets_of(student)
        return as_json(
            TrainSettings(
                revision=REVISIONS["train"],
                seed=config.seed,
                languages=config.languages,
                model=own.model,
                train=own.baseline_training if stage == "baseline" else own.train,
                adapting=bool(own.init_from) and stage not in FINETUNES,
                word_level=word_levels.get(stage, config.distill.word_level),
                bits=4 if stage == "qat4" else 8,
                finetune=config.finetune if stage in FINETUNES else None,
                scales="tensor" if stage == "qat8" and for_bergamot else None,
            )
        )

    def vocabulary_file(self, student: str) -> Path:
        """The run's vocabulary, or the model that the student starts from."""
        own = self.plan.config.students[student].init_from
        return layout.model(student, "given") if own else layout.VOCABULARY

    def start(self, student: str, stage: str) -> Path | None:
        if stage in FINETUNES:
            return layout.model(student, "fp32")
        return (
            layout.model(student, "given") if self.plan.config.students[student].init_from else None
        )

    def start_option(self, student: str) -> list[str]:
        return ["--start", str(start)] if (start := self.start(student, "fp32")) else []

    def mix_inputs(self, student: str, stage: str) -> list[Path]:
        taught = [] if stage == "baseline" else Teaching(self.plan).distilled()
        return [layout.TRAIN_PAIRS, layout.CLEANING, self.vocabulary_file(student), *taught]

    def mix_settings(self, student: str, stage: str) -> str:
        config = self.plan.config
        taught = stage != "baseline"
        return as_json(
            MixSettings(
                seed=config.seed,
                roles=config.distilled_roles if taught else [],
                shares=config.distill.shares if taught else {},
                augment=config.students[student].augmentation,
            )
        )

    def data(self, student: str, stage: str) -> Path:
        config, own = self.plan.config, self.plan.config.students[student]
        if own.augment or own.init_from or (config.teachers and stage != "baseline"):
            return layout.mixed(student, "baseline" if stage == "baseline" else "fp32")
        return layout.ENCODED

    def word_level_teacher(self, student: str, stage: str) -> list[Path]:
        if stage == "qat4":
            return [layout.model(student, "fp32")]
        asked = self.plan.config.distill.word_level and stage != "baseline"
        return Teaching(self.plan).model("teacher") if asked else []
