"""Select the best model of a run, and decide whether it is fit to ship."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from halfpint.config.schema import Gates
from halfpint.formats import layout
from halfpint.inference.translator import Translator
from halfpint.metrics.directions import directions_of
from halfpint.report.gates import GateCheck, check_gates
from halfpint.report.results import TestSetResults, method_of
from halfpint.report.summary import Summary, distinct_systems
from halfpint.utils.files import read_tsv

BLEU_MARGIN = 0.5  # The validation BLEU that a smaller file may cost.
POOR_BLEU = 10
POOR_CHRF = 35  # Below both this and POOR_BLEU, few translations are usable.


@dataclass(frozen=True)
class Verdict:
    """A verdict names the selected system, and any reasons not to ship it."""

    system: Summary
    validation_bleu: dict[str, float]  # By each candidate's model path.
    checks: list[GateCheck]  # For every student's best model.
    objections: list[str]

    @property
    def headline(self) -> str:
        if self.objections:
            return f"Do not ship yet. The best model so far is {self.system['model']}"
        return f"Ship {self.system['model']}"

    def to_json(self) -> dict[str, object]:
        return {
            "ship": not self.objections,
            "headline": self.headline,
            **{key: self.system[key] for key in ("model", "student", "stage", "dtype")},
            "objections": self.objections,
            "validation_bleu": self.validation_bleu,
            "gates": [check._asdict() for check in self.checks],
        }


def make_verdict(
    summary: Summary, tests: list[TestSetResults], gates: Gates, engine: str, folder: Path
) -> Verdict:
    """Select each student's best binarized model and check its gates, then select among those."""
    candidates = [system for system in one_system_per_file(summary) if method_of(system) == "int"]
    pairs = list(read_tsv(folder / layout.VALID_PAIRS))

    def validation_bleu(system: Summary) -> float:
        translator = Translator(folder / system["model"], system["dtype"], engine, threads=1)
        directions = directions_of(translator.model, pairs)
        bleus = (
            way.bleu(way.translate(translator.engine(), beam=system["beam"])) for way in directions
        )
        return round(fmean(bleus), 2)

    bleus = {system["model"]: validation_bleu(system) for system in candidates}
    checks_by_model = {}
    for student in dict.fromkeys(system["student"] for system in candidates):
        systems = [system for system in candidates if system["student"] == student]
        best = select_model(systems, bleus, gates)
        checks_by_model[best["model"]] = check_gates(gates, best, ancestors_of(summary, best))
    finalists = [system for system in candidates if system["model"] in checks_by_model]
    best = select_model(finalists, bleus, gates)
    failed = [check for check in checks_by_model[best["model"]] if not check.passed]
    objections = [f"{check.gate}: {check.finding}." for check in failed]
    all_checks = [check for checks in checks_by_model.values() for check in checks]
    objections += quality_objections(best, tests, "parent" in ancestors_of(summary, best))
    return Verdict(best, bleus, all_checks, objections)


def select_model(candidates: list[Summary], bleus: dict[str, float], gates: Gates) -> Summary:
    """Return the smallest model near the best validation BLEU. Test scores are never used."""

    def passes_size_and_latency(system: Summary) -> bool:
        return all(check.passed for check in check_gates(gates, system, {}))

    eligible = list(filter(passes_size_and_latency, candidates)) or candidates
    ranked = sorted(eligible, key=lambda system: -bleus[system["model"]])
    margin = BLEU_MARGIN if gates.max_bleu_loss is None else gates.max_bleu_loss
    min_bleu = bleus[ranked[0]["model"]] - max(0, min(BLEU_MARGIN, margin))
    near_best = [system for system in ranked if bleus[system["model"]] >= min_bleu]
    return min(near_best, key=lambda system: system["bytes"])


def one_system_per_file(summary: Summary) -> list[Summary]:
    """Return one system per model file, preferring int8, as `translate` does for binarized ones."""
    by_file: dict[str, Summary] = {}
    for system in distinct_systems(summary):
        if system["model"] not in by_file or system["dtype"] == "int8":
            by_file[system["model"]] = system
    return list(by_file.values())


def ancestors_of(summary: Summary, system: Summary) -> dict[str, Summary]:
    """Return the systems to compare one with, by stage: its fp32 student, teacher and parent."""
    nearest_first = {"teacher": [], "parent": ["parent"], "fp32": ["teacher", "parent"]}
    own = [row for row in summary["systems"] if row["student"] == system["student"]]
    first_rows = {row["stage"]: row for row in reversed(own)}  # A parent's first is its own file.
    teacher = _teacher_row(summary)
    if teacher and teacher["model"] != first_rows.get("parent", {}).get("model"):
        first_rows["teacher"] = teacher
    stages = nearest_first.get(system["stage"], ["fp32", "teacher", "parent"])
    return {stage: row for stage in stages if (row := first_rows.get(stage, system)) is not system}


def _teacher_row(summary: Summary) -> Summary | None:
    """Return the teacher's row. A parent that teaches as it is has only its rows as a parent."""
    card, rows = summary["teachers"].get("teacher", {}), summary["systems"]
    as_teacher = (row for row in rows if row["stage"] == "teacher")
    as_parent = (row for row in rows if card and row.get("name") == card["name"])
    return next(chain(as_teacher, as_parent), None)


def quantized_parent(summary: Summary, system: Summary) -> Summary | None:
    """Return a student's parent after quantization alone, which is the student's real rival."""
    rows = [row for row in summary["systems"] if row["student"] == system["student"]]
    return next(islice((row for row in rows if row["stage"] == "parent"), 1, None), None)


def quality_objections(
    system: Summary, tests: list[TestSetResults], has_parent: bool = False
) -> Iterator[str]:
    """Yield an objection for each test set where it is poor, or a translation memory is as good."""
    others = (
        "a better parent, or a milder cut" if has_parent else "a pretrained teacher, or `init_from`"
    )
    for test in tests:
        scores = system["tests"][test.name]
        if scores["bleu"] < POOR_BLEU and scores["chrf"] < POOR_CHRF:
            yield (
                f"On {test.name} it scores only {scores['bleu']:.1f} BLEU, so few of its sentences "
                f"are of use. It needs more data like that, {others}."
            )
        elif all(scores[metric] <= test.tm_scores[metric] for metric in ("bleu", "chrf")):
            yield f"On {test.name} it is no better than the translation-memory baseline."
