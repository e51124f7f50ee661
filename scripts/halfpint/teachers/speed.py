"""Measure a teacher's speed, for the report and for `halfpint estimate`."""

import math
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from halfpint.metrics.latency import Stopwatch, time_in_rounds
from halfpint.teachers.base import Teacher
from halfpint.utils.timing import seconds_of

MIN_PROBE_LINES = 16
MAX_PROBE_LINES = 4_096
MIN_PROBE_SECONDS = 1
WARM_UP_LINES = 8
TEACHER_ROUNDS = 3


class Speed(NamedTuple):
    """This is a linear model of a teacher's time: a cost per request, plus a cost per line."""

    seconds_per_request: float
    seconds_per_line: float

    def seconds_for(self, lines: float, chunk_lines: int) -> float:
        requests = math.ceil(lines / chunk_lines)
        return requests * self.seconds_per_request + lines * self.seconds_per_line


def probe_speed(teacher: Teacher, lines: list[str], beam: int) -> Speed:
    """Time one line, and then ever larger requests, until the difference is measurable."""

    def time_request(count: int) -> float:
        return seconds_of(lambda: teacher.n_best(list(islice(cycle(lines), count)), beam))

    single = min(time_request(1), time_request(1))  # The first call may still be warming up.
    count = MIN_PROBE_LINES
    while (seconds := time_request(count)) < single + MIN_PROBE_SECONDS and count < MAX_PROBE_LINES:
        count *= 4
    return Speed(single, max(0, seconds - single) / (count - 1))


def time_teacher(
    teacher: Teacher, lines: list[str], beam: int, latency_sentences: int
) -> dict[str, object]:
    """Return the teacher's throughput, latency and memory, with the keys of a student's timing."""
    setup = {"engine": teacher.engine, "kernel": teacher.kernel, "emulates_bf16": False}
    setup |= {"dtype": teacher.dtype} if teacher.dtype else {}
    stopwatch = Stopwatch(
        partial(teacher.n_best, beam=beam),
        lines,
        warm_up=lines[:WARM_UP_LINES],
        latency_lines=lines[:latency_sentences],
        is_in_process=teacher.engine != "command",
    )
    (timing,) = time_in_rounds([stopwatch], TEACHER_ROUNDS)
    memory = {"peak_memory_mb": round(teacher.peak_memory_mb(), 1)}
    return setup | {"threads": 1, "beam": beam} | timing | memory
