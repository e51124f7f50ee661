"""Filling the templates of the page and of the model cards."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from halfpint.config.stages import Origin, PageSettings
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.bootstrap import RESAMPLES, Interval
from halfpint.metrics.error_checks import ERROR_TYPES
from halfpint.report import plots, provenance
from halfpint.report.results import TestSetResults
from halfpint.report.summary import Summary
from halfpint.report.verdict import decide, usual_systems, yardsticks
from halfpint.utils.files import read_json, read_tsv, sha256_of, write_json, write_lines
from halfpint.utils.progress import format_duration

TEMPLATES = Path(__file__).with_name("templates")


def write_page(settings: PageSettings, origin: Origin, folder: Path) -> None:
    summary = read_json(folder / layout.SUMMARY_JSON)
    exams = [TestSetResults(name, summary, folder) for name in summary["systems"][0]["tests"]]
    verdict, files = decide(summary, exams, settings, folder), usual_systems(summary)
    templates = _environment()
    templates.globals |= {
        "summary": summary,
        "exams": exams,
        "verdict": verdict,
        "origin": origin,
        "versions": provenance.versions(),
        "yardsticks": partial(yardsticks, summary),
    }
    for system in files:
        if (path := folder / system["model"]).suffix == ".safetensors":
            card = templates.get_template("card.md").render(
                system=system, path=path, model=ModelFile.load(path), sha256=sha256_of(path)
            )
            write_lines(layout.model_card(path), [card])

    vocabulary = ModelFile.load(folder / verdict.system["model"]).vocabulary
    held_out = [*read_tsv(folder / layout.VALID_PAIRS)]
    held_out += (pair for exam in exams for pair in zip(exam.sources, exam.references, strict=True))
    page = templates.get_template("index.html").render(
        files=files,
        plots={exam.name: _trade_offs(files, exam) for exam in exams},
        curves={
            name: plots.training_curves(name, points)
            for name, points in provenance.curves(settings.trainings, folder)
        },
        cleaning=read_json(folder / layout.CLEANING),
        spellings=[provenance.spelling(side, vocabulary) for side in zip(*held_out, strict=True)],
        vocabulary_size=len(vocabulary),
        times=provenance.stage_times(folder),
        config=provenance.as_yaml(origin.config),
        faults=ERROR_TYPES,
        resamples=RESAMPLES,
    )
    write_lines(folder / layout.PAGE, [page])
    write_json(folder / layout.VERDICT, verdict.stored())


def _trade_offs(systems: list[Summary], exam: TestSetResults) -> list[str]:
    return [
        plots.quality_against("file size, MB", lambda own: own["bytes"] / 1e6, systems, exam),
        plots.quality_against("latency, ms", lambda own: own["latency_ms"]["p50"], systems, exam),
    ]


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as": format,
        "signed": _signed,
        "span": _span,
        "clock": format_duration,
        "label": _label,
    }
    return environment


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−").replace("+0.00", "0.00")


def _span(gain: Interval) -> str:
    return f"{_signed(gain.low)} to {_signed(gain.high)}"


def _label(system: Summary) -> str:
    return "teacher" if system["stage"] == "teacher" else f"{system['student']} {system['stage']}"
