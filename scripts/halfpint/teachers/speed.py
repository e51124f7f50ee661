"""Measure a teacher's speed, for the report and for `halfpint estimate`."""

import math
from itertools import cycle, islice
from typing import NamedTuple

from halfpint.metrics.latency import measure_throughput_and_latency
from halfpint.teachers.base import Teacher
from halfpint.utils.timing import seconds_of

MAX_PROBE_LINES = 4_096
MIN_PROBE_SECONDS = 1
WARM_UP_LINES = 8


class Speed(NamedTuple):
    """A request to a teacher takes a fixed time, plus a time for each line."""

    seconds_per_request: float
    seconds_per_line: float

    def seconds_for(self, lines: float, chunk_lines: int) -> float:
        requests = math.ceil(lines / chunk_lines)
        return requests * self.seconds_per_request + lines * self.seconds_per_line


def probe_speed(teacher: Teacher, lines: list[str], beam: int) -> Speed:
    """Time one line, and then ever larger requests, until the difference is measurable."""

    def time_request(count: int) -> float:
        return seconds_of(lambda: teacher.n_best(list(islice(cycle(lines), count)), beam))

    single, count = min(time_request(1), time_request(1)), 16
    while (seconds := time_request(count)) < single + MIN_PROBE_SECONDS and count < MAX_PROBE_LINES:
        count *= 4
    return Speed(single, max(0, seconds - single) / (count - 1))


def time_teacher(
    teacher: Teacher, lines: list[str], beam: int, latency_sentences: int
) -> dict[str, object]:
    """Return the teacher's throughput, latency and memory, with the keys of a student's timing."""
    setup = {"engine": teacher.engine, "kernel": teacher.kernel, "emulates_bf16": False}
    timing = measure_throughput_and_latency(
        lambda text: teacher.n_best(text, beam),
        lines,
        lines[:WARM_UP_LINES],
        lines[:latency_sentences],
    )
    memory = {"peak_memory_mb": round(teacher.peak_memory_mb(), 1)}
    return setup | {"threads": 1, "beam": beam} | timing | memory
