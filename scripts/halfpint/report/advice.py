"""Suggest what to try next, from a run's own curves, scores and sizes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from halfpint.formats import layout
from halfpint.formats.curves import Point, read_points
from halfpint.formats.model_file import ModelFile, weight_bytes
from halfpint.formats.variants import BASELINE, FP32
from halfpint.report.results import TestSetResults
from halfpint.report.summary import Summary
from halfpint.report.verdict import ancestors_of

LATE_SHARE = 0.75  # Of a training's updates. What comes after is its end.
MIN_LOSS_CHANGE = 0.02  # As a share of the validation loss. Less is no trend.
MIN_BAND_LINES = 30
MAX_BAND_RATIO = 0.6  # A band of sentences is weak if its BLEU is under this share of another's.
MAX_DROPPED_SHARE = 0.1
MAX_EMBEDDING_SHARE = 0.5
MIN_TEST_LINES = 200


def next_steps(
    summary: Summary, best: Summary, tests: Sequence[TestSetResults], folder: Path
) -> list[str]:
    """Return suggestions for the selected system, each with the figures that it rests on."""
    student, ancestors = best["student"], ancestors_of(summary, best)
    students = dict.fromkeys(row["student"] for row in summary["systems"] if row.get("student"))
    curves = {
        name: read_points(folder / layout.metrics(layout.checkpoint(name, FP32)))
        for name in students
    }
    test = max(tests, key=lambda test: len(test.sources))
    return [
        *training_advice(curves[student], f"students.{student}.train"),
        *_graph_advice(curves),
        *_distillation_advice(summary, ancestors, test),
        *_quantization_advice(best, ancestors["fp32"], test),
        *_data_advice(best, test),
        *_size_advice(summary, best, ModelFile.load(folder / best["model"])),
    ]


def training_advice(points: Sequence[Point], key: str) -> Iterator[str]:
    """Yield a suggestion if the validation loss was still falling at the end, or had risen."""
    losses = {int(p["update"]): p["validation_loss"] for p in points if "validation_loss" in p}
    if len(losses) < 2:
        return
    last, lowest = max(losses), min(losses, key=losses.__getitem__)
    earlier = max((update for update in losses if update <= LATE_SHARE * last), default=min(losses))
    if losses[last] > (1 + MIN_LOSS_CHANGE) * losses[lowest]:
        yield (
            f"Add data, or raise `{key}.dropout`. It overfits: the validation loss rose from "
            f"{losses[lowest]:.2f} at update {lowest:,} to {losses[last]:.2f} at {last:,}."
        )
    elif losses[last] < (1 - MIN_LOSS_CHANGE) * losses[earlier]:
        yield (
            f"Train longer, with `{key}.updates: {2 * last}`. The validation loss was still "
            f"falling, from {losses[earlier]:.2f} at update {earlier:,} to {losses[last]:.2f} at "
            f"{last:,}."
        )


def _graph_advice(curves: Mapping[str, Sequence[Point]]) -> Iterator[str]:
    for student, points in curves.items():
        for point in points:
            if count := point.get("targets_longer_than_graph"):
                yield (
                    f"To learn longer translations, train {student} with a higher `upsample`. "
                    f"{count:,.0f} of {point['pairs']:,.0f} pairs were left out, as their target "
                    "is longer than their graph."
                )


def _distillation_advice(
    summary: Summary, ancestors: Mapping[str, Summary], test: TestSetResults
) -> Iterator[str]:
    fp32 = ancestors["fp32"]
    if "teacher" not in summary["teachers"]:
        yield "Add a `teacher`. This student learned from the references alone."
    elif test.measures_agreement:
        yield (
            "Score it on real references, with `halfpint evaluate`. Agreement counts every other "
            "wording as an error, and the teacher's errors as right."
        )
    elif (gap := test.gain(ancestors.get("teacher") or ancestors["parent"], fp32)).low > 0:
        yield (
            "Give the teacher more text, as `data.mono.source`, or make the student larger. The "
            f"teacher is {gap.value:.1f} BLEU ahead on {test.name}, and that is left to learn."
        )
    else:
        relation = "ties with" if gap.includes_zero else "beats"
        yield f"Use a stronger teacher. On {test.name}, the student already {relation} this one."
    for system in summary["systems"]:
        is_baseline = (system["student"], system["stage"]) == (fp32["student"], BASELINE.name)
        if is_baseline and (gain := test.gain(fp32, system)).low <= 0:
            relation = "ties with" if gain.includes_zero else "loses to"
            yield f"Raise `distill.references`. The student {relation} its untaught baseline."
    for role, counts in summary["distilled"].items():
        if (dropped := 1 - counts["kept"] / max(1, counts["read"])) > MAX_DROPPED_SHARE:
            reason = max(counts["dropped"], key=counts["dropped"].get)
            yield f"Look at what `{role}` writes. {dropped:.0%} was dropped, mostly as `{reason}`."


def _quantization_advice(best: Summary, fp32: Summary, test: TestSetResults) -> Iterator[str]:
    if (gain := test.gain(best, fp32)).high < 0:
        yield f"Raise `finetune.updates`. Quantizing cost {-gain.value:.1f} BLEU on {test.name}."


def _data_advice(best: Summary, test: TestSetResults) -> Iterator[str]:
    for bands, advice in (
        (test.match_bands([best]), "Add text like what it will translate."),
        (test.length_bands([best]), "Add pairs of long sentences."),
    ):
        large = [band for band in bands if band.line_count >= MIN_BAND_LINES]
        if large and large[-1].bleus[0] < MAX_BAND_RATIO * large[0].bleus[0]:
            weak, strong = (f"{b.bleus[0]:.1f} BLEU on “{b.name}”" for b in (large[-1], large[0]))
            yield f"{advice} Among {test.name}'s sentences, it scores {weak} and {strong}."
    if len(test.sources) < MIN_TEST_LINES:
        _, low, high = test.interval(best)
        yield (
            f"Score it on a larger test set, with `halfpint evaluate`. With {len(test.sources)} "
            f"lines, its BLEU may be anywhere from {low:.1f} to {high:.1f}."
        )


def _size_advice(summary: Summary, best: Summary, model: ModelFile) -> Iterator[str]:
    architecture = model.architecture
    share = architecture.vocab_size * architecture.width / architecture.parameters
    if share > MAX_EMBEDDING_SHARE:
        has_parent = "parent" in ancestors_of(summary, best)
        key = f"students.{best['student']}.prune.vocab_size" if has_parent else "vocab.size"
        yield (
            f"For a smaller file, lower `{key}` from {architecture.vocab_size:,}. The "
            f"embeddings are {share:.0%} of its parameters."
        )
    if not any(system["stage"] == "int4" for system in summary["systems"]):
        size = best["bytes"] - weight_bytes(architecture, 8) + weight_bytes(architecture, 4)
        yield (
            f"For a smaller file, add `quantize: {{bits: [8, 4]}}`. At 4 bits it has about "
            f"{size / 1e6:.2f} MB in place of {best['bytes'] / 1e6:.2f}, and is not trained again."
        )
