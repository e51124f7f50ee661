"""What a training shows while it runs: the progress line, its position, and its curves."""

import time
from pathlib import Path

from halfpint.formats import layout
from halfpint.training.curves import Curves
from halfpint.training.state import Score
from halfpint.training.step import StepResult
from halfpint.utils.logging import info
from halfpint.utils.progress import ProgressMeter

LINE_SECONDS = 15
CURVE_POINTS = 1_000  # At least, and under twice as many.


class _Stretch:
    """The updates since something was last shown."""

    def __init__(self) -> None:
        self._started, self._loss, self._tokens = time.monotonic(), 0.0, 0

    def add(self, outcome: StepResult) -> None:
        self._loss += outcome.loss * outcome.tokens
        self._tokens += outcome.tokens

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def loss(self) -> float:
        return self._loss / self._tokens

    @property
    def speed(self) -> float:
        return self._tokens / self.seconds


class Monitor:
    def __init__(self, checkpoint: Path, done: int, total: int) -> None:
        self._checkpoint, self._first, self._total = checkpoint, done + 1, total
        self._curves = Curves(layout.metrics(checkpoint), done)
        self._pace = ProgressMeter("update", total)
        self._line, self._point = _Stretch(), _Stretch()

    def updated(self, update: int, outcome: StepResult, rate: float) -> None:
        line, point = self._line, self._point
        line.add(outcome)
        point.add(outcome)
        position = self._pace.advance(1, update)
        if update % max(1, self._total // CURVE_POINTS) == 0 or update == self._total:
            self._curves.add(
                update,
                loss=point.loss,
                learning_rate=rate,
                gradient_norm=outcome.gradient_norm,
                tokens_per_second=point.speed,
            )
            self._point = _Stretch()
        if line.seconds >= LINE_SECONDS or update in (self._first, self._total):
            position.write(self._checkpoint)
            speed = f"{line.speed:,.0f} tokens/s"
            info(f"{position}  loss {line.loss:.3f}  {speed}  {position.time_left}")
            self._line = _Stretch()

    def validated(self, update: int, score: Score, *, improved: bool) -> None:
        self._curves.add(update, validation_bleu=score.bleu, validation_loss=score.loss)
        info(
            f"validation at update {update}: BLEU {score.bleu:.2f}  loss {score.loss:.4f}"
            f"{'  (best so far)' if improved else ''}"
        )

    def close(self) -> None:
        self._curves.close()
