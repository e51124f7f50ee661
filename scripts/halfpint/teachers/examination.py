"""A teacher's own test translations and timing, for the summary."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from halfpint.metrics.latency import measure_speed_and_latency
from halfpint.teachers import Teacher
from halfpint.utils.files import read_lines, write_json, write_lines
from halfpint.utils.hardware import peak_memory_mb


def translate_file(teacher: Teacher, beam: int, source: Path, output: Path) -> None:
    lines = read_lines(source)
    chunks = iter(lambda: list(islice(lines, teacher.chunk_lines)), [])
    write_lines(output, (own[0] for chunk in chunks for own in teacher.n_best(chunk, beam)))


def time_teacher(
    teacher: Teacher, beam: int, sources: Sequence[Path], latency_sentences: int, output: Path
) -> None:
    lines = list(
        islice((line for path in sources for line in read_lines(path) if line), teacher.timed_lines)
    )
    timing = measure_speed_and_latency(
        lambda text: teacher.n_best(text, beam),
        lines,
        warm_up=lines[:8],
        alone=lines[: min(latency_sentences, teacher.timed_lines // 4)],
    )
    if teacher.runs_apart:
        timing["peak_memory_mb"] = round(peak_memory_mb(children=True), 1)
    setting = {"engine": teacher.engine, "kernel": teacher.kernel, "emulates_bf16": False}
    write_json(output, setting | {"threads": 1, "beam": beam} | timing)
