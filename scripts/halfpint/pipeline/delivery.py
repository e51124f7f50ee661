"""What follows the fine-tune: the inputs and settings of the shortlist and of exports."""

from dataclasses import dataclass
from pathlib import Path

from halfpint.config.shortlist import ShortlistSizes
from halfpint.config.stages import ShortlistSettings
from halfpint.formats import layout
from halfpint.pipeline.lessons import Lessons
from halfpint.pipeline.plan import Plan, as_json


@dataclass(frozen=True)
class Delivery:
    plan: Plan

    def to_binarize(self, student: str, bits: int) -> Path:
        wanted = self.plan.config.shortlist_of(student, bits)
        return layout.shortlisted(student, bits) if wanted else layout.model(student, f"qat{bits}")

    def shortlist_inputs(self, student: str) -> list[Path]:
        lessons = Lessons(self.plan)
        data = lessons.data(student, "qat8")
        encoded = [data / layout.IDS, data / layout.LENGTHS]
        return [*encoded, lessons.vocabulary_file(student), layout.VALID_PAIRS]

    def shortlist_options(self, student: str) -> list[str]:
        lessons = Lessons(self.plan)
        return ["--data", str(lessons.data(student, "qat8")), *lessons.start_option(student)]

    def shortlist_settings(self, student: str) -> str:
        config = self.plan.config
        sizes = config.shortlist_of(student, 8) or ShortlistSizes()
        return as_json(
            ShortlistSettings(sizes=sizes, engine=self.plan.engine, beam=config.evaluate.beam)
        )

    def trials(self) -> list[Path]:
        shortlisted = self.plan.config.shortlisted
        return [layout.shortlist_check(name, bits) for bits in (8, 4) for name in shortlisted(bits)]

    def exports(self) -> list[Path]:
        return [layout.exported(*export) for export in self.plan.config.exports]

    def to_export(self, student: str, target: str) -> Path:
        return layout.model(student, "fp32" if target == "marian" else "int8")
