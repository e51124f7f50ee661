"""Measure `halfpint serve` over loopback: throughput, latency beside a document, and memory.

example:
  python benchmarks/serving.py test.en model.int8.safetensors

The clients run on this machine too, so they take a share of its cores.
"""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice, takewhile
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from common import make_parser, median_and_range, print_heading, print_row, time_call

from halfpint import Translator
from halfpint.utils.files import read_lines

CLIENTS = 32
ROUNDS, REQUESTS = 10, 10_000
DOCUMENT_CHARACTERS = 450_000


def request_for(text: str, languages: dict[str, str]) -> bytes:
    body = json.dumps({"q": text, **languages}).encode()
    head = "POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def run_client(port: int, requests: Iterator[bytes]) -> list[float]:
    """Send requests one after another on one connection, and return the seconds of each."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds = []
    for request in requests:
        start = perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        if not head.startswith(b"HTTP/1.1 200"):
            sys.exit(body.decode())
        seconds.append(perf_counter() - start)
    writer.close()
    return seconds


async def run_clients(port: int, requests: Iterator[bytes]) -> None:
    await asyncio.gather(*(run_client(port, requests) for _ in range(CLIENTS)))


async def run_beside(port: int, document: bytes, requests: list[bytes]) -> list[list[float]]:
    """Return the document's seconds, and those of the short requests that are sent meanwhile."""
    long = asyncio.create_task(run_client(port, iter([document])))
    meanwhile = takewhile(lambda _: not long.done(), cycle(requests))
    return await asyncio.gather(long, run_client(port, meanwhile))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    lines, translator = list(read_lines(args.text)), Translator(args.model, threads=1)
    model = translator.model
    languages = {"source": model.source_language, "target": model.target_language}
    requests = [request_for(line, languages) for line in lines]

    command = [sys.executable, "-m", "halfpint", "serve", "--port", "0", "--model", args.model]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2])
            served, bare, megabytes = [], [], []
            for _ in range(ROUNDS):
                clients = run_clients(port, islice(cycle(requests), REQUESTS))
                served.append(REQUESTS / time_call(asyncio.run, clients))
                bare.append(len(lines) / time_call(translator.translate, lines))
                megabytes.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            alone = asyncio.run(run_client(port, iter(requests)))
            numbered = (
                f"{line[:-1]} {'very ' * (i // len(lines))}" for i, line in enumerate(cycle(lines))
            )
            document = "\n\n".join(islice(numbered, DOCUMENT_CHARACTERS // 10))[
                :DOCUMENT_CHARACTERS
            ]
            (long,), beside = asyncio.run(
                run_beside(port, request_for(document, languages), requests)
            )
        finally:
            server.terminate()

    print_heading("measure", "result")
    print_row(f"answers/s to {CLIENTS} clients", f"{median(served):,.0f}")
    print_row(
        "share of the bare engine's rate", median_and_range([*map(float.__truediv__, served, bare)])
    )
    print_row("MB after each round", ", ".join(f"{size:.1f}" for size in megabytes))
    print_row("seconds for the document", f"{long:.1f}")
    for name, seconds in (("alone", alone), ("beside the document", beside)):
        print_row(
            f"p50 and most ms, {name}", f"{1e3 * median(seconds):.1f}, {1e3 * max(seconds):.1f}"
        )


if __name__ == "__main__":
    main()
