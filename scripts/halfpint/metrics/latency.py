"""Measure throughput and latency, text in and text out, importing only what translating does."""

from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

from halfpint.inference.translator import Translator
from halfpint.utils.errors import HalfpintError
from halfpint.utils.hardware import cpu_name, peak_memory_mb
from halfpint.utils.timing import seconds_of

MAX_TIMED_LINES = 1_000
THROUGHPUT_REPEATS = 3


def time_translator(
    translator: Translator, lines: list[str], batch_size: int, beam: int, latency_sentences: int
) -> dict[str, object]:
    """Return a translator's throughput and latency, with the settings they were measured at."""
    if not lines:
        raise HalfpintError("the input is empty, so there is nothing to time. Give some sentences.")
    engine = translator.engine(beam)
    return {
        "engine": engine.name,
        "kernel": engine.kernel,
        "emulates_bf16": engine.emulates_bf16,
        "threads": translator.threads,
        "beam": beam,
        "batch_size": batch_size,
    } | measure_throughput_and_latency(
        lambda batch: translator.translate(batch, batch_size, beam),
        lines,
        warm_up=lines[:batch_size],
        latency_lines=lines[:latency_sentences],
    )


def measure_throughput_and_latency(
    translate: Callable[[list[str]], object],
    lines: list[str],
    warm_up: list[str],
    latency_lines: list[str],
) -> dict[str, object]:
    """Return the median throughput on `lines`, and latency on each of `latency_lines`."""
    translate(warm_up)  # Warms the caches and the allocator.
    word_count = sum(len(line.split()) for line in lines)
    durations = [seconds_of(partial(translate, lines)) for _ in range(THROUGHPUT_REPEATS)]
    words_per_second = median(word_count / seconds for seconds in durations)
    latencies_ms = [1000 * seconds_of(partial(translate, [line])) for line in latency_lines]
    p50, p95 = np.percentile(latencies_ms, [50, 95])
    return {
        "cpu": cpu_name(),
        "words_per_second": round(words_per_second, 1),
        "latency_ms": {"p50": round(p50, 3), "p95": round(p95, 3)},
        "peak_memory_mb": round(peak_memory_mb(), 1),
    }
