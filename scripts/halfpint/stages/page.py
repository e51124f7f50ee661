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
from halfpint.pipeline.job import Job, Stage, planned_jobs, target_files
from halfpint.pipeline.records import Record, short_hash
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, help_cost
from halfpint.report.provenance import RuleTime
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.stages.report import scoring_seconds
from halfpint.stages.train import training_checkpoints
from halfpint.stages.translate import systems
from halfpint.teachers.kinds import configured_teachers
from halfpint.utils.files import read_json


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
    identified_by = ("settings", "provenance_hash")
    adopted_as_planned = ("provenance_hash",)
    can_be_skipped = False  # It also shows the jobs' times.

    @property
    def models(self) -> list[Path]:
        """Return the model files that get a model card."""
        teacher = (
            configured_teachers(self.config)["teacher"] if self.config.scores_teacher else None
        )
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
        if any(student.prune for student in self.config.students.values()):
            config.setdefault("teacher", {"kind": "none"})  # Left out, it would be the parent.
        return Provenance(
            config=_with_relative_paths(config, self.plan.folder.parent.parent),
            checksums=self.plan.data_checksums | self.plan.model_checksums,
        ).model_dump_json()

    @property
    def provenance_hash(self) -> str:
        """Return a hash of the other jobs' settings, which are the provenance without its paths."""
        others = (job for job in planned_jobs(self.plan) if not isinstance(job, WritePage))
        return short_hash([job.identity_params for job in others])

    @property
    def inputs(self) -> list[Path]:
        tests = self.config.data.test_names
        texts = [
            *layout.held_out(tests),
            *map(layout.tm_matches, self.config.scored_tests),
            *self.translations,
        ]
        return [layout.SUMMARY_JSON, layout.CLEANING, *texts, *self.models]

    @property
    def translations(self) -> list[Path]:
        return target_files(self.plan)["translate"]

    @property
    def outputs(self) -> list[Path]:
        return [layout.PAGE, layout.VERDICT, *map(layout.model_card, self.models)]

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
    write_page(Path(), **dict(args.settings), **dict(args.origin), times=_rule_times())


def _rule_times() -> dict[str, RuleTime]:
    """Return the total time of each rule before this one, from its jobs' records."""
    times: dict[str, RuleTime] = {}
    for log, rule in read_json(layout.JOBS).items() if layout.JOBS.exists() else ():
        if rule == WritePage.rule:
            break
        if record := Record.read(layout.record(layout.job_of_log(Path(log)))):
            times.setdefault(rule, RuleTime()).add(record.seconds, is_partial=record.resumed)
    return times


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
