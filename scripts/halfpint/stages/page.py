"""Write report/index.html, report/verdict.json and the model cards. Run it in a run's folder.

example:
  halfpint page --settings '{"gates": {"max_bytes": 2000000}}' --origin '{}'
"""

from pathlib import Path
from typing import Any

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.schema import Gates
from halfpint.config.section import Section
from halfpint.formats import layout
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, help_cost
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.stages.report import scoring_seconds
from halfpint.stages.train import training_checkpoints
from halfpint.stages.translate import systems
from halfpint.teachers.kinds import configured_teachers


class PageSettings(Section):
    engine: str = "auto"
    gates: Gates = Gates()
    trainings: list[Path] = []
    """The page plots the curves that belong to these checkpoints."""


class Provenance(Section):
    """The page lists these, so that a reader can reproduce the run."""

    config: dict[str, Any] = {}
    checksums: dict[str, str] = {}


class WritePage(Job):
    rule = "write_page"
    targets = ("evaluate", "all")
    output = layout.PAGE
    trial = DATA_TRIAL

    @property
    def models(self) -> list[Path]:
        """Return the model files that get a model card."""
        teacher = configured_teachers(self.config).get("teacher")
        students = (layout.model(student, variant) for student, variant, _ in systems(self.plan))
        return [*filter(None, [teacher.model_file if teacher else None]), *dict.fromkeys(students)]

    @property
    def settings(self) -> PageSettings:
        trainings = training_checkpoints(self.plan)
        return PageSettings(engine=self.plan.engine, gates=self.config.gates, trainings=trainings)

    @property
    def provenance(self) -> str:
        """Return the `Provenance` as JSON that keeps the config's order of keys."""
        config = self.config.model_dump(exclude_defaults=True)
        return Provenance(
            config=_with_relative_paths(config, self.plan.folder.parent.parent),
            checksums=self.plan.data_checksums | self.plan.model_checksums,
        ).model_dump_json()

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES)

    def estimate(self, sample: SampleRun) -> Cost:
        startup = help_cost("page")  # The bootstrap takes about as long as the scoring.
        return startup._replace(seconds=startup.seconds + scoring_seconds(sample))


def main(argv: list[str]) -> None:
    from halfpint.report.page import write_page

    parser = command_parser(__name__, __doc__)
    add_settings(parser, PageSettings)
    add_settings(parser, Provenance, "--origin")
    args = parser.parse_args(argv)
    write_page(Path(), **dict(args.settings), **dict(args.origin))


def _with_relative_paths(value: Any, base: Path) -> Any:
    """Return a config with its paths relative to `base` where possible, as reports get shared."""
    match value:
        case Path():
            return f"./{value.relative_to(base)}" if value.is_relative_to(base) else str(value)
        case dict():
            return {key: _with_relative_paths(item, base) for key, item in value.items()}
        case list() | tuple():
            return [_with_relative_paths(item, base) for item in value]
    return value


STAGE = Stage([WritePage], revision=1)
