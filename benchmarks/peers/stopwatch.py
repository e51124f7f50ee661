"""Time one engine, in that engine's Python environment, on a job read as JSON from stdin.

It prints a blank line after its first translation, and its measurements as JSON at the end.
"""

import json
import os
import resource
import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter

WARM_UP_LINES = 32
MIN_SECONDS = 1.0

if hasattr(os, "sched_setaffinity"):  # Bergamot tokenizes on a second thread.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
job = json.load(sys.stdin)
lines = job["lines"]
translate = import_module(f"run_{job['peer']}").load(**job["settings"])
translate(lines[:1])
print(flush=True)

translate(lines[:WARM_UP_LINES])
repeats, start = 0, perf_counter()
while not repeats or perf_counter() - start < MIN_SECONDS:
    output = translate(lines)
    repeats += 1
seconds = (perf_counter() - start) / repeats

latencies = []
for line in lines[: job["latency_lines"]]:
    start = perf_counter()
    translate([line])
    latencies.append(perf_counter() - start)

peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In bytes on macOS.
if (status := Path("/proc/self/status")).exists():  # Linux's ru_maxrss includes the parent.
    peak_bytes = 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
measured = {"seconds": seconds, "latencies": latencies, "output": output, "peak_bytes": peak_bytes}
print(json.dumps(measured))
