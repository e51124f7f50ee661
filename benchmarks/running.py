"""The native engine as people run it: start-up, threads, dtypes, a long stream, and stopping.

example:
  python benchmarks/running.py test.en model.int8.safetensors

Whatever is compared takes turns, and a ratio compares figures of the same round.
"""

import argparse
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil
from tables import print_heading, print_row, spread

from halfpint import Translator
from halfpint.utils.files import read_lines
from halfpint.utils.hardware import cpu_name

TIMED_SECONDS = 3  # Of each run on one thread.
STREAMED_LINES = 1_000_000
DROPS = 50


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def repeated(lines: list[str], count: int) -> list[str]:
    return list(islice(cycle(lines), count))


def command(model: Path, *options: object, **streams: object) -> subprocess.Popen:
    program = Path(sys.executable).with_name("halfpint")
    arguments = [program, "translate", "--model", model, *map(str, options)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, **streams)


def ask(process: subprocess.Popen, line: str) -> None:
    process.stdin.write(f"{line}\n".encode())
    process.stdin.flush()
    process.stdout.readline()


def first_line_seconds(model: Path, line: str) -> float:
    start = perf_counter()
    with command(model, stdin=subprocess.PIPE) as process:
        ask(process, line)
        return perf_counter() - start


def file_seconds(model: Path, text: Path, *, threads: int, processes: int) -> float:
    """For each process to translate the whole file, without start-up."""
    content = text.read_bytes()
    line = content.partition(b"\n")[0].decode()
    with ExitStack() as stack:
        running = [
            stack.enter_context(command(model, "--threads", threads, stdin=subprocess.PIPE))
            for _ in range(processes)
        ]
        for process in running:
            ask(process, line)
        feeders = [threading.Thread(target=own.communicate, args=[content]) for own in running]
        start = perf_counter()
        for feeder in feeders:
            feeder.start()
        for feeder in feeders:
            feeder.join()
        return perf_counter() - start


def streaming_megabytes(model: Path, text: Path) -> list[float]:
    """Resident memory after each tenth of the file."""
    with command(model, "--input", text) as process:
        marks = islice(process.stdout, STREAMED_LINES // 20, None, STREAMED_LINES // 10)
        return [psutil.Process(process.pid).memory_info().rss / 1e6 for _ in marks]


def interrupted_seconds(translator: Translator, lines: list[str]) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    delay, start = 0.5, perf_counter()
    threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        translator.translate(lines, batch_size=256, beam=4)
    except KeyboardInterrupt:
        return perf_counter() - start - delay
    sys.exit("the call ended before it was interrupted")


def megabytes_after_drops(model: Path, lines: list[str]) -> list[float]:
    def once() -> float:
        Translator(model).translate(lines)
        return psutil.Process().memory_info().rss / 1e6

    return [once() for _ in range(DROPS)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    model, lines, rounds = args.model, list(read_lines(args.text)), range(args.rounds)

    dtypes = {dtype: Translator(model, dtype, threads=1) for dtype in ("fp32", "bf16", "int8")}
    print(f"{cpu_name()}, kernel {dtypes['bf16'].engine().kernel}")
    print_heading("measure", "result")
    print_row("First line, s", spread([first_line_seconds(model, lines[0]) for _ in rounds]))

    times = [{name: seconds(own.translate, lines) for name, own in dtypes.items()} for _ in rounds]
    for dtype in ("bf16", "int8"):
        print_row(f"{dtype}'s speed × fp32's", spread([own["fp32"] / own[dtype] for own in times]))

    with TemporaryDirectory() as folder:
        text = Path(folder, "text")
        count = int(len(lines) * TIMED_SECONDS / times[-1]["int8"])
        text.write_text("\n".join(repeated(lines, count)), encoding="utf-8")
        by_threads, by_processes = [], []
        for _ in rounds:
            alone = file_seconds(model, text, threads=1, processes=1)
            by_threads.append(alone / file_seconds(model, text, threads=2, processes=1))
            by_processes.append(2 * alone / file_seconds(model, text, threads=1, processes=2))
        print_row("Two threads' speed × one's", spread(by_threads))
        print_row("Two processes' speed × one's", spread(by_processes))

        text.write_text("\n".join(repeated(lines, STREAMED_LINES)), encoding="utf-8")
        print_row("MB along a million lines", spread(streaming_megabytes(model, text)))

    first, *_, last = megabytes_after_drops(model, lines[:64])
    print_row(f"MB gained by making and dropping {DROPS} translators", f"{last - first:.1f}")
    long_call = Translator(model), repeated([" ".join(lines[:10])], 20_000)
    print_row("Ctrl-C, s", spread([interrupted_seconds(*long_call) for _ in rounds]))


if __name__ == "__main__":
    main()
