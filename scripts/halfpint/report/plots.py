"""Draw the report's plots as inline SVG. They are narrow, so their text is legible on a phone."""

import io
from collections.abc import Callable, Sequence
from statistics import fmean

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from halfpint.report.results import TestSetResults, method_of
from halfpint.report.summary import Summary
from halfpint.utils.iterables import batched

WIDTH_INCHES = 4.4
HEIGHT_INCHES = 2.7
LEGEND_ROW_INCHES = 0.2
MAX_CURVE_POINTS = 50
MIN_BLEU_RANGE = 3  # On a shorter axis, a fine-tune's noise would look like progress.
COLOURS = ("#0b6e99", "#c2571a", "#3a7d44", "#8e4585", "#a61c3c", "#6b5b00")
GREY = "#555555"
SVG_METADATA_KEYS = ("Creator", "Date", "Format", "Type")
MARKERS = {"teacher": "*", "parent": "P", "baseline": "X", "fp32": "s"}  # By stage.
MARKERS |= {"ptq8": "v", "int8": "o", "ptq4": "^", "int4": "D"}


def system_label(system: Summary, max_name_length: int | None = None) -> str:
    if (stage := system["stage"]) == "parent":
        return f"{system['label'][:max_name_length]} {system['dtype']}"
    return "teacher" if stage == "teacher" else f"{system['student'][:max_name_length]} {stage}"


def plot_trade_offs(systems: Sequence[Summary], test: TestSetResults) -> list[Markup]:
    """Return two plots of BLEU on a test set: against file size, and against latency."""
    return [
        _plot_bleu("file size, MB", lambda system: system["bytes"] / 1e6, systems, test),
        _plot_bleu("latency, ms", lambda system: system["latency_ms"]["p50"], systems, test),
    ]


def _plot_bleu(
    x_label: str, cost: Callable[[Summary], float], systems: Sequence[Summary], test: TestSetResults
) -> Markup:
    """Plot BLEU and its confidence interval against `cost`, for the systems whose cost is known."""
    systems = [system for system in systems if cost(system)]
    figure, axes = _new_figure(legend_rows=(len(systems) + 1) / 2)
    colours: dict[str, str] = {}  # By student.
    for system in systems:
        colour = GREY
        if system["stage"] not in ("teacher", "parent"):
            colour = colours.setdefault(system["student"], COLOURS[len(colours) % len(COLOURS)])
        is_rounded = method_of(system) == "ptq" or (system["stage"], system["dtype"]) == (
            "parent",
            "int8",
        )
        fill = "white" if is_rounded else colour
        marker, label = MARKERS[system["stage"]], system_label(system, max_name_length=16)
        bleu, low, high = test.interval(system)
        axes.vlines(cost(system), low, high, colors=colour, alpha=0.3)
        axes.plot(cost(system), bleu, marker, color=colour, mfc=fill, ms=7, label=label)
    axes.set(xlabel=x_label, ylabel="BLEU")
    costs = list(map(cost, systems))
    if max(costs) > 10 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(costs))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return _to_svg(figure, f"BLEU on {test.name} against {x_label}")


def plot_training_curves(name: str, points: Sequence[dict[str, float]]) -> Markup:
    """Plot training loss, validation loss and validation BLEU against the update number."""
    figure, loss_axes = _new_figure(legend_rows=1)

    def plot(axes: Axes, key: str, label: str, colour: str, style: str) -> None:
        series = [point for point in points if key in point]
        # Average neighbouring points, because one update's loss is mostly noise.
        windows = list(batched(series, len(series) // MAX_CURVE_POINTS + 1))
        updates = [fmean(point["update"] for point in window) for window in windows]
        values = [fmean(point[key] for point in window) for window in windows]
        axes.plot(updates, values, style, color=colour, ms=4, label=label)

    plot(loss_axes, "loss", "training loss", "#b5b5b5", "-")
    plot(loss_axes, "validation_loss", "val. loss", GREY, ".-")
    loss_axes.set(xlabel="update", ylabel="loss")
    loss_axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if any("validation_bleu" in point for point in points):  # Pre-training has none.
        bleu_axes = loss_axes.twinx()
        plot(bleu_axes, "validation_bleu", "val. BLEU", COLOURS[0], "o-")
        low, high = bleu_axes.get_ylim()
        padding = max(0, MIN_BLEU_RANGE - (high - low)) / 2
        bleu_axes.set_ylim(low - padding, high + padding)
        bleu_axes.set_ylabel("BLEU", color=COLOURS[0])
        bleu_axes.spines["top"].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, columnspacing=1)
    return _to_svg(figure, f"Training curves of {name}")


def _new_figure(legend_rows: float) -> tuple[Figure, Axes]:
    height = HEIGHT_INCHES + LEGEND_ROW_INCHES * legend_rows
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _to_svg(figure: Figure, description: str) -> Markup:
    """Return the figure as an <svg> element, with no date or random ids to vary its bytes."""
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": description}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(SVG_METADATA_KEYS))
    drawing = Markup(text.getvalue().partition("<svg")[2])
    return Markup('<svg role="img" aria-label="{}"{}').format(description, drawing)
