"""Which model to ship, and whether to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from halfpint.config.schema import Gates
from halfpint.config.stages import PageSettings
from halfpint.formats import layout
from halfpint.inference.translator import Translator
from halfpint.metrics.scoring import Scorer
from halfpint.report.gates import Check, check_gates
from halfpint.report.results import TestSetResults
from halfpint.report.summary import Summary
from halfpint.utils.files import read_tsv

MARGIN = 0.5  # The validation BLEU that a smaller file may cost.
# Below both, few sentences are of any use.
POOR_BLEU, POOR_CHRF = 10, 35


@dataclass(frozen=True)
class Verdict:
    system: Summary
    validation: dict[str, float]  # BLEU, by each candidate's file.
    checks: list[Check]  # Of every student's own best model.
    objections: list[str]

    @property
    def headline(self) -> str:
        if self.objections:
            return f"Do not ship yet. The best model so far is {self.system['model']}"
        return f"Ship {self.system['model']}"

    def stored(self) -> dict[str, object]:
        return {
            "ship": not self.objections,
            "headline": self.headline,
            **{key: self.system[key] for key in ("model", "student", "stage", "dtype")},
            "objections": self.objections,
            "validation_bleu": self.validation,
            "gates": [check._asdict() for check in self.checks],
        }


def decide(
    summary: Summary, exams: list[TestSetResults], settings: PageSettings, folder: Path
) -> Verdict:
    candidates = [own for own in usual_systems(summary) if own["stage"].startswith("int")]
    validation = _validate(candidates, summary["languages"]["target"], settings, folder)
    gates, checks = settings.gates, {}
    for student in dict.fromkeys(own["student"] for own in candidates):
        best = choose([own for own in candidates if own["student"] == student], validation, gates)
        checks[best["model"]] = check_gates(gates, best, yardsticks(summary, best))
    best = choose([own for own in candidates if own["model"] in checks], validation, gates)
    failed = [f"{own.gate}: {own.finding}." for own in checks[best["model"]] if not own.passed]
    every = [check for own in checks.values() for check in own]
    return Verdict(best, validation, every, [*failed, *doubts(best, exams)])


def choose(candidates: list[Summary], validation: dict[str, float], gates: Gates) -> Summary:
    """No test score has a say."""
    fitting = [
        own for own in candidates if all(check.passed for check in check_gates(gates, own, {}))
    ]
    ranked = sorted(fitting or candidates, key=lambda own: -validation[own["model"]])
    margin = MARGIN if gates.max_bleu_loss is None else max(0, min(MARGIN, gates.max_bleu_loss))
    floor = validation[ranked[0]["model"]] - margin
    return min(
        (own for own in ranked if validation[own["model"]] >= floor), key=lambda own: own["bytes"]
    )


def usual_systems(summary: Summary) -> list[Summary]:
    """One for each model file: in int8, as `translate` runs a binarized one, if that was scored."""
    by_file: dict[str, Summary] = {}
    for system in summary["systems"]:
        if system["model"] not in by_file or system["dtype"] == "int8":
            by_file[system["model"]] = system
    return list(by_file.values())


def yardsticks(summary: Summary, system: Summary) -> dict[str, Summary]:
    """What it came from, by stage, the nearest first."""
    stages = {"teacher": [], "fp32": ["teacher"]}.get(system["stage"], ["fp32", "teacher"])
    return {
        stage: own
        for stage in stages
        for own in summary["systems"]
        if own["stage"] == stage and (stage == "teacher" or own["student"] == system["student"])
    }


def _validate(
    systems: list[Summary], language: str, settings: PageSettings, folder: Path
) -> dict[str, float]:
    sources, references = zip(*filter(all, read_tsv(folder / layout.VALID_PAIRS)), strict=True)
    scorer = Scorer(references, language)

    def bleu(system: Summary) -> float:
        translator = Translator(folder / system["model"], system["dtype"], settings.engine, 1)
        return round(scorer.bleu(translator.translate(sources, beam=system["beam"])), 2)

    return {system["model"]: bleu(system) for system in systems}


def doubts(system: Summary, exams: list[TestSetResults]) -> Iterator[str]:
    for exam in exams:
        scores = system["tests"][exam.name]
        if scores["bleu"] < POOR_BLEU and scores["chrf"] < POOR_CHRF:
            yield (
                f"On {exam.name} it scores only {scores['bleu']:.1f} BLEU, so few of its sentences "
                "are of use. It needs more data like that, a pretrained teacher, or `init_from`."
            )
        elif all(scores[metric] <= exam.lookup_scores[metric] for metric in ("bleu", "chrf")):
            yield f"On {exam.name} it is no better than looking up the closest training sentence."
