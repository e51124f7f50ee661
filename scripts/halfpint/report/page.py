"""Fill the templates of the HTML report and of the model cards."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from halfpint.config.schema import Gates
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.bootstrap import RESAMPLES
from halfpint.metrics.error_checks import ERROR_TYPES
from halfpint.report import plots, provenance
from halfpint.report.advice import next_steps
from halfpint.report.markdown import escape_markdown
from halfpint.report.results import TestSetResults, method_of
from halfpint.report.summary import (
    describe_directions,
    describe_speed,
    describe_spread,
    describe_training_text,
    distinct_systems,
)
from halfpint.report.verdict import (
    ancestors_of,
    make_verdict,
    one_system_per_file,
    quantized_parent,
)
from halfpint.teachers.filtering import DROP_REASONS
from halfpint.utils.files import read_json, read_tsv, sha256_of, write_json, write_lines
from halfpint.utils.progress import format_duration

FILTERS: dict[str, Any] = {
    "as": format,
    "signed": lambda value: f"{value:+z.2f}".replace("-", "−").replace("+0.00", "0.00"),
    "duration": format_duration,
    "label": plots.system_label,
    "method": method_of,
    "spread": describe_spread,
    "speed_against": describe_speed,
    "markdown": escape_markdown,
    "code": lambda text: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text)))),
}


def write_page(
    folder: Path,
    *,
    engine: str,
    gates: Gates,
    trainings: Sequence[Path],
    config: Mapping[str, Any],
    checksums: Mapping[str, str],
    times: Mapping[str, provenance.RuleTime],
) -> None:
    """Write index.html, verdict.json and the model cards from a run's summary.json.

    `trainings` are the checkpoints whose curves to plot. The arguments after it are only shown.
    """
    summary = read_json(folder / layout.SUMMARY_JSON)
    tests = [TestSetResults(name, summary, folder) for name in summary["systems"][0]["tests"]]
    verdict = make_verdict(summary, tests, gates, engine, folder)
    models = one_system_per_file(summary)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= FILTERS
    templates.globals |= {
        "summary": summary,
        "tests": tests,
        "verdict": verdict,
        "versions": provenance.software_versions(),
        "directions": describe_directions(summary),
        "training_text": describe_training_text(summary),
        "systems": distinct_systems(summary),
        "ancestors_of": partial(ancestors_of, summary),
        "quantized_parent": partial(quantized_parent, summary),
    }
    _delete_old_claims(folder)
    for system in models:
        if (path := folder / system["model"]).suffix == ".safetensors":
            card = templates.get_template("card.md").render(
                system=system, path=path, model=ModelFile.load(path), sha256=sha256_of(path)
            )
            write_lines(layout.model_card(path), [card])

    vocabulary = ModelFile.load(folder / verdict.system["model"]).vocabulary
    held_out = [*read_tsv(folder / layout.VALID_PAIRS)]
    held_out += (
        pair
        for test in tests
        if not test.is_reversed
        for pair in zip(test.sources, test.references, strict=True)
    )
    curves = provenance.read_curves(trainings, folder)
    page = templates.get_template("index.html").render(
        models=models,
        plots={test.name: plots.plot_trade_offs(models, test) for test in tests},
        curves={name: plots.plot_training_curves(name, points) for name, points in curves},
        cleaning=read_json(folder / layout.CLEANING),
        coverages=list(
            map(provenance.coverage, zip(*held_out, strict=True), (vocabulary, vocabulary.target))
        ),
        vocabulary_size=len(vocabulary),
        times=times,
        config=provenance.to_yaml(config),
        checksums=checksums,
        next_steps=next_steps(summary, verdict.system, tests, folder),
        drop_reasons=DROP_REASONS,
        error_types=ERROR_TYPES,
        resamples=RESAMPLES,
    )
    write_lines(folder / layout.PAGE, [page])
    write_json(folder / layout.VERDICT, verdict.to_json())


def _delete_old_claims(folder: Path) -> None:
    """Delete what an earlier verdict said: a removed student's card would still say to ship it."""
    models = layout.model("*", "*"), layout.trained_teacher("*"), layout.copied_teacher("*")
    for pattern in (*map(layout.model_card, models), layout.GATES_PASSED):
        for path in list(folder.glob(str(pattern))):
            path.unlink()
