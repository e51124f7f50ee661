"""Measure the native engine as people run it: start-up, threads, dtypes, streaming and Ctrl-C.

example:
  python benchmarks/running.py test.en model.int8.safetensors

Whatever is compared takes turns, and a ratio compares figures of the same round.
"""

import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil
from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name

TIMED_SECONDS = 3  # The length of each run on one thread.
STREAMED_LINES = 1_000_000
RELOADS = 50


def repeated(lines: list[str], count: int) -> list[str]:
    return list(islice(cycle(lines), count))


def start_translate(model: Path, *options: object, **streams: object) -> subprocess.Popen:
    program = Path(sys.executable).with_name("halfpint")
    arguments = [program, "translate", "--model", model, *map(str, options)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, **streams)


def translate_line(process: subprocess.Popen, line: str) -> None:
    process.stdin.write(f"{line}\n".encode())
    process.stdin.flush()
    process.stdout.readline()


def first_line_seconds(model: Path, line: str) -> float:
    start = perf_counter()
    with start_translate(model, stdin=subprocess.PIPE) as process:
        translate_line(process, line)
        return perf_counter() - start


def file_seconds(model: Path, text: Path, *, threads: int, processes: int) -> float:
    """Return the time until every process has translated the whole file, excluding start-up."""
    content = text.read_bytes()
    line = content.partition(b"\n")[0].decode()
    with ExitStack() as stack:
        running = [
            stack.enter_context(start_translate(model, "--threads", threads, stdin=subprocess.PIPE))
            for _ in range(processes)
        ]
        for process in running:
            translate_line(process, line)
        feeders = [threading.Thread(target=child.communicate, args=[content]) for child in running]
        start = perf_counter()
        for feeder in feeders:
            feeder.start()
        for feeder in feeders:
            feeder.join()
        return perf_counter() - start


def streaming_megabytes(model: Path, text: Path) -> list[float]:
    """Return the resident memory at ten evenly spaced points while the file is translated."""
    with start_translate(model, "--input", text) as process:
        samples = islice(process.stdout, STREAMED_LINES // 20, None, STREAMED_LINES // 10)
        return [psutil.Process(process.pid).memory_info().rss / 1e6 for _ in samples]


def interrupted_seconds(translator: Translator, lines: list[str]) -> float:
    """Return how long a call takes to stop after SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    delay, start = 0.5, perf_counter()
    threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        translator.translate(lines, batch_size=256, beam=4)
    except KeyboardInterrupt:
        return perf_counter() - start - delay
    sys.exit("the call ended before it was interrupted")


def reload_megabytes(model: Path, lines: list[str]) -> Iterator[float]:
    """Yield the resident memory after each of many translators is used and discarded."""
    for _ in range(RELOADS):
        Translator(model).translate(lines)
        yield psutil.Process().memory_info().rss / 1e6


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    model, lines, rounds = args.model, list(read_lines(args.text)), range(args.rounds)

    translators = {dtype: Translator(model, dtype, threads=1) for dtype in ("fp32", "bf16", "int8")}
    print(f"{cpu_name()}, kernel {translators['bf16'].engine().kernel}")
    print_heading("measure", "result")
    start_ups = [first_line_seconds(model, lines[0]) for _ in rounds]
    print_row("First line, s", median_and_range(start_ups))

    times = [
        {dtype: time_call(translators[dtype].translate, lines) for dtype in translators}
        for _ in rounds
    ]
    for dtype in ("bf16", "int8"):
        speedups = [seconds["fp32"] / seconds[dtype] for seconds in times]
        print_row(f"{dtype}'s speed × fp32's", median_and_range(speedups))

    with TemporaryDirectory() as folder:
        text = Path(folder, "text")
        count = int(len(lines) * TIMED_SECONDS / times[-1]["int8"])
        text.write_text("\n".join(repeated(lines, count)), encoding="utf-8")
        by_threads, by_processes = [], []
        for _ in rounds:
            baseline = file_seconds(model, text, threads=1, processes=1)
            by_threads.append(baseline / file_seconds(model, text, threads=2, processes=1))
            by_processes.append(2 * baseline / file_seconds(model, text, threads=1, processes=2))
        print_row("Two threads' speed × one's", median_and_range(by_threads))
        print_row("Two processes' speed × one's", median_and_range(by_processes))

        text.write_text("\n".join(repeated(lines, STREAMED_LINES)), encoding="utf-8")
        print_row("MB along a million lines", median_and_range(streaming_megabytes(model, text)))

    first, *_, last = reload_megabytes(model, lines[:64])
    print_row(f"MB gained by making and dropping {RELOADS} translators", f"{last - first:.1f}")
    long_call = Translator(model), repeated([" ".join(lines[:10])], 20_000)
    print_row("Ctrl-C, s", median_and_range([interrupted_seconds(*long_call) for _ in rounds]))


if __name__ == "__main__":
    main()
