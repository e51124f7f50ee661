"""The inputs, outputs and settings of the rules in rules/report.smk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halfpint.config.schema import Gates
from halfpint.config.stages import Origin, PageSettings, ReportSettings
from halfpint.formats import layout
from halfpint.pipeline.plan import Plan, as_json
from halfpint.pipeline.teaching import Teaching


@dataclass(frozen=True)
class Reporting:
    plan: Plan

    def results(self) -> list[Path]:
        gated = [layout.GATES_PASSED] if self.plan.config.gates != Gates() else []
        return [layout.SUMMARY_JSON, layout.PAGE, *gated]

    def lookups(self) -> list[Path]:
        return list(map(layout.tm_matches, self.plan.config.data.test_names))

    def models(self) -> list[Path]:
        teacher = (
            Teaching(self.plan).model("teacher") if "teacher" in self.plan.config.teachers else []
        )
        return [*teacher, *dict.fromkeys(layout.model(*own[:2]) for own in self.plan.systems)]

    def cards(self) -> list[Path]:
        return list(map(layout.model_card, self.models()))

    def summary_settings(self) -> str:
        config = self.plan.config
        return as_json(
            ReportSettings(
                name=config.name,
                languages=config.languages,
                systems=self.plan.systems,
                tests=config.data.test_names,
                teachers=list(config.teachers),
                distilled=config.distilled_roles,
                shortlisted=config.shortlisted(8),
                shortlisted_4bit=config.shortlisted(4),
                exports=config.exports,
            )
        )

    def page_settings(self) -> str:
        plan, finetuned = self.plan, Teaching(self.plan).finetuned_roles()
        trainings = [
            layout.teacher_checkpoint(role)
            for role, teacher in plan.config.teachers.items()
            if teacher.kind == "train" or role in finetuned
        ]
        trainings += [
            layout.checkpoint(name, stage)
            for name, student in plan.config.students.items()
            for stage in ("fp32", *plan.stages("qat"), "baseline")
            if student.baseline or stage != "baseline"
        ]
        return as_json(
            PageSettings(engine=plan.engine, gates=plan.config.gates, trainings=trainings)
        )

    def origin(self) -> str:
        """A report gets passed around, so its paths start at the working folder where they can."""
        working = self.plan.folder.parent.parent

        def shown(value: Any) -> Any:
            match value:
                case Path() if value.is_relative_to(working):
                    return f"./{value.relative_to(working)}"
                case Path():
                    return str(value)
                case dict():
                    return {key: shown(item) for key, item in value.items()}
                case list() | tuple():
                    return list(map(shown, value))
            return value

        config = shown(self.plan.config.model_dump(exclude_defaults=True))
        checksums = self.plan.checksums | self.plan.models_given
        return Origin(config=config, checksums=checksums).model_dump_json()
