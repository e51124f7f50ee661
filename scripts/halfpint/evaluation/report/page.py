"""Filling the templates of the page and of the model cards."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from halfpint import layout
from halfpint.config.stages import Origin, PageSettings
from halfpint.data.corpus import read_tsv
from halfpint.evaluation.bootstrap import RESAMPLES, Interval
from halfpint.evaluation.faults import FAULTS
from halfpint.evaluation.report import history, plots
from halfpint.evaluation.report.exams import Exam
from halfpint.evaluation.report.verdict import decide, usual_systems, yardsticks
from halfpint.evaluation.summary import Summary
from halfpint.files import read_json, sha256_of, write_json, write_lines
from halfpint.modelfile import ModelFile
from halfpint.progress import clock

TEMPLATES = Path(__file__).with_name("templates")


def write_page(settings: PageSettings, origin: Origin, folder: Path) -> None:
    summary = read_json(folder / layout.SUMMARY_JSON)
    exams = [Exam(name, summary, folder) for name in summary["systems"][0]["tests"]]
    verdict, files = decide(summary, exams, settings, folder), usual_systems(summary)
    templates = _environment()
    templates.globals |= {
        "summary": summary,
        "exams": exams,
        "verdict": verdict,
        "origin": origin,
        "versions": history.versions(),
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
            for name, points in history.curves(settings.trainings, folder)
        },
        cleaning=read_json(folder / layout.CLEANING),
        spellings=[history.spelling(side, vocabulary) for side in zip(*held_out, strict=True)],
        vocabulary_size=len(vocabulary),
        times=history.stage_times(folder),
        config=history.as_yaml(origin.config),
        faults=FAULTS,
        resamples=RESAMPLES,
    )
    write_lines(folder / layout.PAGE, [page])
    write_json(folder / layout.VERDICT, verdict.stored())


def _trade_offs(systems: list[Summary], exam: Exam) -> list[str]:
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
        "clock": clock,
        "label": _label,
    }
    return environment


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−").replace("+0.00", "0.00")


def _span(gain: Interval) -> str:
    return f"{_signed(gain.low)} to {_signed(gain.high)}"


def _label(system: Summary) -> str:
    return "teacher" if system["stage"] == "teacher" else f"{system['student']} {system['stage']}"
