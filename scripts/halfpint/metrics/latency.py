"""Measure throughput and latency, text in and text out, importing only what translating does."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from halfpint.inference.translator import Translator
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import cpu_name, peak_memory_mb
from halfpint.utils.timing import seconds_of

MAX_TIMED_LINES = 1_000
ROUNDS = 5
MIN_CPU_SHARE = 0.9  # A process that gets less of the time that passes is waiting for a core.
MAX_SPREAD = 0.25  # Between the fastest and the slowest round, as a share of the median.
MIN_STEADY_SECONDS = 0.05  # Shorter rounds vary that much on an idle machine too.

Timing = dict[str, Any]


@dataclass
class Stopwatch:
    """A stopwatch times one system on the same lines, a round at a time."""

    translate: Callable[[list[str]], object]
    lines: list[str]
    warm_up: list[str]
    latency_lines: list[str]
    is_in_process: bool = True  # Whether this process's CPU time covers the system's work.
    _seconds: list[float] = field(default_factory=list)
    _cpu_seconds: float = 0
    _latencies: list[float] = field(default_factory=list)

    def run_round(self, number: int, rounds: int) -> None:
        """Time one pass over the lines, and this round's share of the single sentences."""
        self.translate(self.warm_up)  # Another system has had the caches since the last round.
        cpu_start = time.process_time()
        self._seconds.append(seconds_of(partial(self.translate, self.lines)))
        self._cpu_seconds += time.process_time() - cpu_start
        for line in self.latency_lines[number::rounds]:
            self._latencies.append(seconds_of(partial(self.translate, [line])))

    def timing(self) -> Timing:
        word_count = sum(len(line.split()) for line in self.lines)
        speeds = [round(word_count / seconds, 1) for seconds in self._seconds]
        p50, p95 = 1000 * np.percentile(self._latencies, [50, 95])
        return {
            "cpu": cpu_name(),
            "words_per_second": median(speeds),
            "words_per_second_range": [min(speeds), max(speeds)],
            "rounds": len(speeds),
            "busy": is_busy(self._seconds, self._cpu_seconds if self.is_in_process else None),
            "latency_ms": {"p50": round(p50, 3), "p95": round(p95, 3)},
            "peak_memory_mb": round(peak_memory_mb(), 1),
        }


def is_busy(round_seconds: Sequence[float], cpu_seconds: float | None) -> bool:
    """Return whether other work disturbed the rounds: they waited for a core, or they disagree."""
    if cpu_seconds is not None and cpu_seconds < MIN_CPU_SHARE * sum(round_seconds):
        return True
    typical = median(round_seconds)
    spread = (max(round_seconds) - min(round_seconds)) / typical
    return typical > MIN_STEADY_SECONDS and spread > MAX_SPREAD


def time_in_rounds(stopwatches: Sequence[Stopwatch], rounds: int = ROUNDS) -> list[Timing]:
    """Time the systems in turn, round after round, so that a slow spell hits them all alike."""
    for number in range(rounds):
        for stopwatch in stopwatches[:: -1 if number % 2 else 1]:
            stopwatch.run_round(number, rounds)
    return [stopwatch.timing() for stopwatch in stopwatches]


def time_translators(
    translators: Sequence[Translator],
    lines: list[str],
    batch_size: int,
    beam: int,
    latency_sentences: int,
    rounds: int = ROUNDS,
    to: str | None = None,
) -> list[Timing]:
    """Return each translator's throughput and latency, with the settings they were measured at."""
    if not lines:
        raise HalfpintError("the input is empty, so there is nothing to time. Give some sentences.")
    stopwatches = [
        Stopwatch(
            partial(translator.translate, batch_size=batch_size, beam=beam, to=to),
            lines,
            warm_up=lines[:batch_size],
            latency_lines=lines[:latency_sentences],
        )
        for translator in translators
    ]
    return [
        {
            "engine": translator.engine(beam).name,
            "kernel": translator.engine(beam).kernel,
            "emulates_bf16": translator.engine(beam).emulates_bf16,
            "threads": translator.threads,
            "beam": beam,
            "batch_size": batch_size,
        }
        | timing
        for translator, timing in zip(translators, time_in_rounds(stopwatches, rounds), strict=True)
    ]
