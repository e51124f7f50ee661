"""Score the translations, and write report/summary.json and .md. Run it in a run's folder.

example:
  halfpint report --settings '{"name": "demo", "languages": {"source": "en", "target": "de"},
      "systems": [["student", "fp32", "fp32"]], "tests": ["heldout"]}'
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from halfpint import __version__
from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.data import Languages
from halfpint.config.section import Section
from halfpint.formats import layout
from halfpint.formats.layout import ExportTarget, Role
from halfpint.formats.model_file import ModelFile
from halfpint.formats.variants import BASELINE, FP32, PARENT_STAGES, Bits
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage, target_files
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, help_cost, validation_sources
from halfpint.report.markdown import render_markdown
from halfpint.report.summary import BUSY_NOTE, FORMAT_VERSION, Summary
from halfpint.stages.corpus import DATA_TRIAL
from halfpint.stages.time import TimeSystems, TimeTeacher
from halfpint.stages.translate import systems
from halfpint.utils.files import read_json, read_lines, write_json, write_lines
from halfpint.utils.timing import seconds_of


class Parent(Section):
    name: str
    holder: str
    """The student whose systems include this parent's, for all that share it."""


class Agreement(Section):
    """These sets have no references but the teacher's translations."""

    validation: bool = False
    tests: list[str] = []


class ReportSettings(Section):
    name: str
    languages: Languages
    systems: list[tuple[str, str, str]]
    """Each is a student, a model variant and a dtype."""
    tests: list[str]
    teachers: list[Role] = []
    distilled: list[Role] = []
    shortlisted: list[str] = []
    shortlisted_4bit: list[str] = []
    exports: list[tuple[str, ExportTarget]] = []
    parents: dict[str, Parent] = {}
    """Each student's parent, if it has one."""
    teacher_is_parent: bool = False
    """Whether the parent teaches as it is, so that the teacher needs no row of its own."""
    agreement: Agreement = Agreement()


class WriteReport(Job):
    rule = "write_report"
    targets = ("evaluate", "all")
    output = layout.SUMMARY_JSON
    trial = DATA_TRIAL
    identified_by = ("settings",)

    @property
    def settings(self) -> ReportSettings:
        config, missing = self.config, self.config.data.missing_references
        tests = config.scored_tests
        return ReportSettings(
            name=config.name,
            languages=config.languages.pair,
            systems=list(systems(self.plan)),
            tests=tests,
            teachers=list(config.teachers),
            distilled=config.distilled_roles,
            shortlisted=config.shortlisted(8),
            shortlisted_4bit=config.shortlisted(4),
            exports=config.exports,
            parents={
                name: Parent(name=config.students[name].parent_name, holder=holder)
                for name, holder in self.plan.parent_holders.items()
            },
            teacher_is_parent=config.teacher.kind == "parent" and not config.scores_teacher,
            agreement=Agreement(
                validation=layout.VALID_SOURCES in missing,
                tests=[test for test in tests if layout.test_source(test) in missing],
            ),
        )

    @property
    def inputs(self) -> list[Path]:
        config, targets = self.config, target_files(self.plan)
        stages = ("teacher", "student", "binarize", "shortlist", "export", "translate")
        return [
            layout.CLEANING,
            *self.references,
            *map(layout.distilled_counts, config.distilled_roles),
            *(path for stage in stages for path in targets[stage]),
            *self.timings,
        ]

    @property
    def references(self) -> list[Path]:
        return list(map(layout.test_reference, self.config.scored_tests))

    @property
    def timings(self) -> list[Path]:
        return [*TimeSystems(self.plan).outputs, *TimeTeacher.planned_outputs(self.plan)]

    @property
    def outputs(self) -> list[Path]:
        return [layout.SUMMARY_JSON, layout.SUMMARY_MARKDOWN]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES)

    def estimate(self, sample: SampleRun) -> Cost:
        startup = help_cost("report")
        return startup._replace(seconds=startup.seconds + scoring_seconds(sample))


@cache
def scoring_seconds(sample: SampleRun) -> float:
    """Predict the time to compute BLEU and chrF for every system on every test set."""
    from halfpint.metrics.scoring import Scorer

    config, lines = sample.plan.config, validation_sources()
    per_line = seconds_of(lambda: Scorer(lines, config.languages.target).scores(lines)) / len(lines)
    translations = len(config.scored_tests) * len(systems(sample.plan))
    return per_line * sample.stats.test_lines * translations


def summarize(settings: ReportSettings, folder: Path) -> Summary:
    """Return every system's quality, size and speed. Paths are relative to the run's folder."""
    from halfpint.metrics.bootstrap import PairedBootstrap
    from halfpint.metrics.scoring import Scorer

    scorers = {
        test: Scorer(
            [*read_lines(folder / layout.test_reference(test))],
            layout.reversed_target(test) or settings.languages.target,
        )
        for test in settings.tests
    }

    def score(translation: Callable[[str], Path]) -> Summary:
        return {
            test: scorer.scores(list(read_lines(folder / translation(test))))
            | {"translation": str(translation(test)), "reference": str(layout.test_reference(test))}
            for test, scorer in scorers.items()
        }

    def gain_on_baseline(student: str, test: str) -> Summary:
        paths = {
            v.name: layout.translation(student, v.name, "fp32", test) for v in (FP32, BASELINE)
        }
        hypotheses = {name: list(read_lines(folder / path)) for name, path in paths.items()}
        gain = PairedBootstrap(scorers[test], hypotheses).gain(FP32.name, BASELINE.name)
        return {"bleu_gain": round(gain.value, 2), "tie": gain.includes_zero}

    def shortlist_checks(students: list[str], bits: Bits) -> Summary:
        return {name: read_json(folder / layout.shortlist_check(name, bits)) for name in students}

    rows: list[Summary] = [
        _student_row(folder, *system) | {"tests": score(partial(layout.translation, *system))}
        for system in settings.systems
    ]
    rows = _with_parent_rows(rows, settings.parents)
    cards = {role: read_json(folder / layout.teacher_card(role)) for role in settings.teachers}
    teacher_rows = [
        _teacher_row(folder, card) | {"tests": score(layout.teacher_translation)}
        for role, card in cards.items()
        if role == "teacher" and not settings.teacher_is_parent
    ]
    distilled = {
        role: read_json(folder / layout.distilled_counts(role)) for role in settings.distilled
    }
    cleaning = read_json(folder / layout.CLEANING)

    notes = _agreement_notes(settings.agreement, cards)
    notes += [f"{test}: {note}" for test, scorer in scorers.items() for note in scorer.caveats()]
    for counts in (cleaning, *distilled.values()):
        notes += counts.pop("warnings")
    if cleaning["generated"]:
        notes.append(
            "The corpus is generated from a small grammar: its scores say nothing of real text."
        )
    if any(row.get("busy") for row in teacher_rows + rows):
        notes.append(BUSY_NOTE)
    if any(row["emulates_bf16"] for row in rows):
        notes.append(
            "bf16 ran without bf16 instructions: the rounding is the same, "
            "and the matrix multiplications were done in fp32."
        )
    return {
        "format_version": FORMAT_VERSION,
        "halfpint": __version__,
        "name": settings.name,
        "languages": settings.languages.model_dump(),
        "both_directions": any(map(layout.reversed_target, settings.tests)),
        "training_pairs": cleaning["kept"],
        "source_lines": cleaning["mono"]["source"]["kept"],
        "agreement": settings.agreement.model_dump(),
        "generated_corpus": cleaning["generated"],
        "cpu": ", ".join(sorted({row["cpu"] for row in rows})),
        "kernel": ", ".join(sorted({row["kernel"] for row in rows})),
        "notes": notes,
        "teachers": cards,
        "distilled": distilled,
        "baselines": {
            student: {test: gain_on_baseline(student, test) for test in scorers}
            for student, variant, _ in settings.systems
            if variant == BASELINE.name
        },
        "shortlists": shortlist_checks(settings.shortlisted, 8),
        "shortlists_4bit": shortlist_checks(settings.shortlisted_4bit, 4),
        "exports": [
            {"student": student, "target": target, "folder": str(layout.exported(student, target))}
            for student, target in settings.exports
        ],
        "systems": teacher_rows + rows,
    }


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ReportSettings)
    summary = summarize(parser.parse_args(argv).settings, Path())
    write_json(layout.SUMMARY_JSON, summary)
    write_lines(layout.SUMMARY_MARKDOWN, render_markdown(summary))


def _agreement_notes(agreement: Agreement, cards: dict[Role, Summary]) -> list[str]:
    if not (sets := ["the validation set"] * agreement.validation + agreement.tests):
        return []
    teacher = "parent" if cards["teacher"]["kind"] == "parent" else "teacher"
    return [
        f"There are no references for {' or '.join(sets)}, so BLEU and chrF there measure "
        f"agreement with the {teacher}, not quality: its own translations stand in for them."
    ]


def _with_parent_rows(rows: list[Summary], parents: dict[str, Parent]) -> list[Summary]:
    """Return the students' own rows, and then each one's rows of stage `parent`."""
    has_several = len({parent.holder for parent in parents.values()}) > 1
    return [row for row in rows if row["stage"] not in PARENT_STAGES] + [
        row
        | {"student": student, "stage": "parent", "name": parent.name}
        | {"label": f"parent of {parent.holder}" if has_several else "parent"}
        for student, parent in parents.items()
        for row in rows
        if row["student"] == parent.holder and row["stage"] in PARENT_STAGES
    ]


def _teacher_row(folder: Path, card: Summary) -> Summary:
    return {
        "student": "teacher",
        "stage": "teacher",
        "dtype": card["dtype"],
        "model": card["model"] or str(layout.teacher_card("teacher")),
        "parameters": card["parameters"],
        "bytes": card["bytes"],
        "shortlist_bytes": 0,
        **{key: card[key] for key in ("selected_update", "revision", "licence")},
        **read_json(folder / layout.TEACHER_TIMING),
    }


def _student_row(folder: Path, student: str, variant: str, dtype: str) -> Summary:
    path = layout.model(student, variant)
    model = ModelFile.load(folder / path)
    return {
        "student": student,
        "stage": variant,
        "dtype": dtype,
        "model": str(path),
        "type": model.architecture.type,
        "parameters": model.architecture.parameters,
        "bytes": (folder / path).stat().st_size,
        "shortlist_bytes": model.shortlist_bytes,
        "selected_update": model.selected_update,
        **({"licence": model.licence} if model.licence or variant in PARENT_STAGES else {}),
        **read_json(folder / layout.timing(student, variant, dtype)),
    }


STAGE = Stage([WriteReport], revision=1)
