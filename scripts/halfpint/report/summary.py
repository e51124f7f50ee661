"""summary.json: every system's quality, size and speed. Its paths start at the run's folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from halfpint import __version__
from halfpint.config.stages import ReportSettings
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_json, read_lines

FORMAT_VERSION = 1
MAX_SHORTLIST_LOSS = 0.1  # In validation BLEU.

Summary = dict[str, Any]


def summarize(settings: ReportSettings, folder: Path) -> Summary:
    scorers = {
        test: Scorer(
            list(read_lines(folder / layout.test_reference(test))), settings.languages.target
        )
        for test in settings.tests
    }
    systems = [_system(folder, scorers, *system) for system in settings.systems]
    cards = {role: read_json(folder / layout.teacher_card(role)) for role in settings.teachers}
    distilled = {
        role: read_json(folder / layout.distilled_counts(role)) for role in settings.distilled
    }
    cleaning = read_json(folder / layout.CLEANING)

    notes = [f"{test}: {caveat}" for test, scorer in scorers.items() for caveat in scorer.caveats()]
    notes += [
        warning for counts in (cleaning, *distilled.values()) for warning in counts.pop("warnings")
    ]
    if cleaning["generated"]:
        notes.append(
            "The corpus is generated from a small grammar: its scores say nothing of real text."
        )
    if any(system["emulates_bf16"] for system in systems):
        notes.append(
            "bf16 ran without bf16 instructions: the rounding is the same, "
            "and the products were done in fp32."
        )
    return {
        "format_version": FORMAT_VERSION,
        "halfpint": __version__,
        "name": settings.name,
        "languages": settings.languages.model_dump(),
        "training_pairs": cleaning["kept"],
        "generated_corpus": cleaning["generated"],
        "cpu": ", ".join(sorted({system["cpu"] for system in systems})),
        "kernel": ", ".join(sorted({system["kernel"] for system in systems})),
        "notes": notes,
        "teachers": cards,
        "distilled": distilled,
        "shortlists": _trials(folder, settings.shortlisted, 8),
        "shortlists_4bit": _trials(folder, settings.shortlisted_4bit, 4),
        "exports": [
            {"student": student, "target": target, "folder": str(layout.exported(student, target))}
            for student, target in settings.exports
        ],
        "systems": [_teacher(folder, scorers, cards["teacher"]), *systems]
        if "teacher" in cards
        else systems,
    }


def _trials(folder: Path, students: list[str], bits: int) -> Summary:
    return {name: read_json(folder / layout.shortlist_check(name, bits)) for name in students}


def _teacher(folder: Path, scorers: dict[str, Scorer], card: Summary) -> Summary:
    return {
        "student": "teacher",
        "stage": "teacher",
        "dtype": card["dtype"],
        "model": card["model"] or str(layout.teacher_card("teacher")),
        "parameters": card["parameters"],
        "bytes": card["bytes"],
        "shortlist_bytes": 0,
        "selected_update": card["selected_update"],
        "revision": card["revision"],
        "licence": card["licence"],
        **read_json(folder / layout.TEACHER_TIMING),
        "tests": _scores(folder, scorers, layout.teacher_translation),
    }


def _system(
    folder: Path, scorers: dict[str, Scorer], student: str, stage: str, dtype: str
) -> Summary:
    path = layout.model(student, stage)
    model = ModelFile.load(folder / path)
    return {
        "student": student,
        "stage": stage,
        "dtype": dtype,
        "model": str(path),
        "parameters": model.architecture.parameters,
        "bytes": (folder / path).stat().st_size,
        "shortlist_bytes": model.shortlist_bytes,
        "selected_update": model.selected_update,
        **read_json(folder / layout.timing(student, stage, dtype)),
        "tests": _scores(folder, scorers, partial(layout.translation, student, stage, dtype)),
    }


def _scores(
    folder: Path, scorers: dict[str, Scorer], translation: Callable[[str], Path]
) -> Summary:
    return {
        test: scorer.scores(list(read_lines(folder / translation(test))))
        | {"translation": str(translation(test)), "reference": str(layout.test_reference(test))}
        for test, scorer in scorers.items()
    }


def describe_shortlist_check(trial: dict[str, Any]) -> str:
    measured = (
        f"validation BLEU is {trial['bleu_with']:.2f} with it and {trial['bleu_without']:.2f} "
        f"without, and {trial['changed_lines']:.1%} of lines change"
    )
    if trial["kept"]:
        return f"the shortlist was kept: {measured}"
    return (
        f"the shortlist was dropped, as it costs more than {MAX_SHORTLIST_LOSS} BLEU: {measured}. "
        "A larger shortlist.frequent or shortlist.best costs less"
    )
