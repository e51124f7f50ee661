"""The page's plots, as inline SVG. They are narrow, so that their text is legible on a phone."""

import io
from collections.abc import Callable, Sequence
from statistics import fmean

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from halfpint.report.results import TestSetResults
from halfpint.report.summary import Summary

WIDTH, HEIGHT, LEGEND_ROW = 4.4, 2.7, 0.2  # In inches.
MAX_POINTS = 50
MIN_BLEU_RANGE = 3  # Or a fine-tune's noise would look like a climb.
COLOURS = ("#0b6e99", "#c2571a", "#3a7d44", "#8e4585", "#a61c3c", "#6b5b00")
GREY = "#555555"
MARKERS = {
    "teacher": "*",
    "baseline": "X",
    "fp32": "s",
    "ptq8": "v",
    "int8": "o",
    "ptq4": "^",
    "int4": "D",
}


def quality_against(
    label: str, cost: Callable[[Summary], float], systems: Sequence[Summary], exam: TestSetResults
) -> Markup:
    shown = [system for system in systems if cost(system)]
    students = list(dict.fromkeys(own["student"] for own in shown if own["stage"] != "teacher"))
    figure, axes = _figure(HEIGHT + LEGEND_ROW * (len(shown) + 1) / 2)
    for system in shown:
        stage, (bleu, low, high) = system["stage"], exam.interval(system)
        colour = (
            GREY
            if stage == "teacher"
            else COLOURS[students.index(system["student"]) % len(COLOURS)]
        )
        name = stage if stage == "teacher" else f"{system['student'][:16]} {stage}"
        face = "white" if stage.startswith("ptq") else colour
        axes.vlines(cost(system), low, high, colors=colour, alpha=0.3)
        axes.plot(cost(system), bleu, MARKERS[stage], color=colour, mfc=face, ms=7, label=name)
    axes.set(xlabel=label, ylabel="BLEU")
    costs = list(map(cost, shown))
    if max(costs) > 10 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(costs))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return _inline(figure, f"BLEU on {exam.name} against {label}")


def training_curves(name: str, points: Sequence[dict[str, float]]) -> Markup:
    figure, losses = _figure(HEIGHT + LEGEND_ROW)
    scores = losses.twinx()
    for axes, key, label, colour, style in (
        (losses, "loss", "training loss", "#b5b5b5", "-"),
        (losses, "validation_loss", "val. loss", GREY, ".-"),
        (scores, "validation_bleu", "val. BLEU", COLOURS[0], "o-"),
    ):
        own = [point for point in points if key in point]
        size = len(own) // MAX_POINTS + 1  # Single updates' losses are mostly noise.
        runs = [own[start : start + size] for start in range(0, len(own), size)]
        updates, values = (
            [fmean(point[column] for point in run) for run in runs] for column in ("update", key)
        )
        axes.plot(updates, values, style, color=colour, ms=4, label=label)
    losses.set(xlabel="update", ylabel="loss")
    losses.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    low, high = scores.get_ylim()
    room = max(0, MIN_BLEU_RANGE - (high - low)) / 2
    scores.set_ylim(low - room, high + room)
    scores.set_ylabel("BLEU", color=COLOURS[0])
    scores.spines["top"].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, columnspacing=1)
    return _inline(figure, f"Training curves of {name}")


def _figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _inline(figure: Figure, description: str) -> Markup:
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": description}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing = Markup(text.getvalue().partition("<svg")[2])
    return Markup('<svg role="img" aria-label="{}"{}').format(description, drawing)
