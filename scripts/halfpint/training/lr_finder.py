"""Run the range test of `learning_rate: auto`: raise the learning rate until the loss diverges."""

import math
from pathlib import Path

import numpy as np

from halfpint.formats import layout
from halfpint.training.step import NotFiniteError, TrainStep
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_write, write_json
from halfpint.utils.logging import info

LEARNING_RATES = np.geomspace(1e-5, 1, 101).tolist()
PROBE_BATCHES, PROBE_BATCH_TOKENS = 8, 256
DIVERGENCE_FACTOR = 1.25  # The test ends when the loss is this many times its minimum.
BACK_OFF = 8  # A full training needs a lower learning rate than the best one of this short test.


def find_learning_rate(step: TrainStep, folder: Path) -> float:
    """Return a peak learning rate, and plot the test. The caller must reset the training state."""
    info(f"learning_rate: auto tries up to {len(LEARNING_RATES)} learning rates")
    # The loss is measured on fixed pairs of several lengths, since the training loss is too noisy.
    first = len(LEARNING_RATES) + 1
    probe = [
        step.sampler.micro_batches(step.sampler.buckets(update), PROBE_BATCH_TOKENS)[0]
        for update in range(first, first + PROBE_BATCHES)
    ]
    losses: list[float] = []
    for update, learning_rate in enumerate(LEARNING_RATES, start=1):
        try:
            step.apply(update, learning_rate)
        except NotFiniteError:
            break
        if not math.isfinite(loss := step.eval_loss(probe)):
            break
        losses.append(loss)
        if loss > DIVERGENCE_FACTOR * min(losses):
            break
    if not losses:
        raise HalfpintError(
            "the loss is NaN at the lowest learning rate, so the starting model is invalid."
        )
    smoothed = np.convolve(np.pad(losses, 3, mode="edge"), np.hanning(9)[1:-1], mode="valid")
    chosen = float(f"{LEARNING_RATES[int(smoothed.argmin())] / BACK_OFF:.1g}")
    step.ranks.run_on_main(lambda: _write_plot(folder / layout.RANGE_TEST, losses, chosen))
    return chosen


def _write_plot(path: Path, losses: list[float], chosen: float) -> None:
    """Plot the loss against the learning rate as SVG, and write the numbers beside it as JSON."""
    from matplotlib import rc_context  # Slow to import.
    from matplotlib.figure import Figure

    tried = LEARNING_RATES[: len(losses)]
    write_json(path.with_suffix(".json"), {"rates": tried, "losses": losses, "chosen": chosen})
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="learning rate", ylabel="loss")
    axes.plot(tried, losses)
    axes.axvline(chosen, color="black", linestyle="--", label=f"chosen: {chosen:g}")
    axes.legend()
    with rc_context({"svg.hashsalt": ""}), atomic_write(path) as stream:  # Reproducible bytes.
        figure.savefig(stream, format="svg", metadata={"Date": None})
    info(f"the range test's plot is {path}")
