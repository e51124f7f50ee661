"""`learning_rate: auto`: a short training whose rate keeps rising, until the loss does too."""

import math
from pathlib import Path

import numpy as np

from halfpint.formats import layout
from halfpint.training.step import NotFiniteError, TrainStep
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_write, write_json
from halfpint.utils.logging import info

RATES = np.geomspace(1e-5, 1, 101).tolist()
PROBE_UPDATES = 8
PROBE_TOKENS = 256  # Of each.
DIVERGED = 1.25  # Times the lowest loss.
# A whole training wants a lower rate than the one at which a short one is still gaining.
BACK_OFF = 8


def find_rate(updater: TrainStep, folder: Path) -> float:
    """It leaves the model and the optimizers changed."""
    info(f"learning_rate: auto tries up to {len(RATES)} rates")
    # Always the same pairs, of several lengths: each update's own loss is too noisy.
    first = len(RATES) + 1
    probe = [
        batch
        for update in range(first, first + PROBE_UPDATES)
        for batch in list(updater.batches.micro_batches(update, PROBE_TOKENS, updater.ranks))[:1]
    ]
    losses: list[float] = []
    for update, rate in enumerate(RATES, start=1):
        try:
            updater.apply(update, rate)
        except NotFiniteError:
            break
        if not math.isfinite(loss := updater.mean_loss(probe)):
            break
        losses.append(loss)
        if loss > DIVERGED * min(losses):
            break
    if not losses:
        raise HalfpintError("the loss is NaN at the lowest rate, so the starting model is unsound.")
    chosen = choose(losses)
    updater.ranks.by_leader(lambda: _report(folder, losses, chosen))
    return chosen


def choose(losses: list[float]) -> float:
    smoothed = np.convolve(np.pad(losses, 3, mode="edge"), np.hanning(9)[1:-1], mode="valid")
    return float(f"{RATES[int(smoothed.argmin())] / BACK_OFF:.1g}")


def _report(folder: Path, losses: list[float], chosen: float) -> None:
    from matplotlib import rc_context  # Slow to import.
    from matplotlib.figure import Figure

    rates, plot = RATES[: len(losses)], folder / layout.RANGE_TEST
    write_json(plot.with_suffix(".json"), {"rates": rates, "losses": losses, "chosen": chosen})
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="learning rate", ylabel="loss")
    axes.plot(rates, losses)
    axes.axvline(chosen, color="black", linestyle="--", label=f"chosen: {chosen:g}")
    axes.legend()
    with rc_context({"svg.hashsalt": ""}), atomic_write(plot) as stream:  # The same bytes twice.
        figure.savefig(stream, format="svg", metadata={"Date": None})
    info(f"the range test's plot is {plot}")
