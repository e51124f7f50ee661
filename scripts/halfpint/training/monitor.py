"""Report on a running training through its log, its progress file and its curves."""

from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from halfpint.formats import layout
from halfpint.training.batching import BatchSampler
from halfpint.training.curves import CurveWriter
from halfpint.training.state import ValidationScore
from halfpint.training.step import StepResult
from halfpint.utils.logging import info
from halfpint.utils.progress import ProgressMeter

LOG_SECONDS = 15
PROGRESS_FILE_SECONDS = 1  # Often enough for a progress bar to follow.
CURVE_POINTS = 1_000  # A long training gets at least this many, and under twice as many.


@dataclass
class _Window:
    """A `_Window` sums the loss and the target tokens of the updates since `start_time`."""

    start_time: float
    loss_sum: float = 0.0
    tokens: int = 0

    def add(self, result: StepResult) -> tuple[float, float]:
        """Add an update, and return the window's per-token loss and tokens per second."""
        self.loss_sum += result.loss * result.tokens
        self.tokens += result.tokens
        return self.loss_sum / self.tokens, self.tokens / (monotonic() - self.start_time)


class Monitor:
    """Report the main rank's updates and validations, after `done` of `total` updates."""

    def __init__(self, checkpoint: Path, done: int, total: int) -> None:
        self._checkpoint, self._first, self._total = checkpoint, done + 1, total
        self._curves = CurveWriter(layout.metrics(checkpoint), done)
        self._meter = ProgressMeter("update", total)
        self._progress_written_at = now = monotonic()
        self._log_window, self._curve_window = _Window(now), _Window(now)

    def on_start(self, sampler: BatchSampler) -> None:
        """Record how many targets a DAG cannot learn, for the report."""
        if self._first == 1 and (count := sampler.targets_longer_than_graph):
            self._curves.add(0, targets_longer_than_graph=count, pairs=sampler.total_pairs)

    def on_update(self, update: int, result: StepResult, learning_rate: float) -> None:
        """Write whichever is due of a curve point, the progress file and a log line."""
        now, first_or_last = monotonic(), update in (self._first, self._total)
        loss, throughput = self._curve_window.add(result)
        if update % max(1, self._total // CURVE_POINTS) == 0 or update == self._total:
            self._curves.add(
                update,
                loss=loss,
                learning_rate=learning_rate,
                gradient_norm=result.gradient_norm,
                tokens_per_second=throughput,
            )
            self._curve_window = _Window(now)
        progress = self._meter.advance(1, update)
        if first_or_last or now - self._progress_written_at >= PROGRESS_FILE_SECONDS:
            progress.write(self._checkpoint)
            self._progress_written_at = now
        loss, throughput = self._log_window.add(result)
        if first_or_last or now - self._log_window.start_time >= LOG_SECONDS:
            info(f"{progress}  loss {loss:.3f}  {throughput:,.0f} tokens/s  {progress.time_left}")
            self._log_window = _Window(now)

    def on_validation(self, update: int, score: ValidationScore, is_best: bool) -> None:
        bleu = {} if score.bleu is None else {"validation_bleu": score.bleu}
        self._curves.add(update, **bleu, validation_loss=score.loss)
        scores = f"{score}  loss {score.loss:.4f}" if bleu else score
        info(f"validation at update {update}: {scores}{'  (best so far)' * is_best}")

    def close(self) -> None:
        self._curves.close()


class SilentMonitor:
    """Ignore every event. The ranks other than the main rank use this in place of a `Monitor`."""

    def on_update(self, *_: object) -> None: ...
    def on_validation(self, *_: object) -> None: ...
    def close(self) -> None: ...
