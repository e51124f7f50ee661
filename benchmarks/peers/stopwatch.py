"""Times one engine, in that engine's own Python. It reads a job, as JSON, from stdin.

It prints a blank line after its first translation, and at the end what it measured, as JSON.
"""

import json
import os
import resource
import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter

WARM_UP_LINES = 32
LEAST_SECONDS = 1.0

if hasattr(os, "sched_setaffinity"):  # Bergamot tokenizes on a second thread.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
job = json.load(sys.stdin)
lines = job["lines"]
translate = import_module(f"run_{job['peer']}").load(**job["settings"])
translate(lines[:1])
print(flush=True)

translate(lines[:WARM_UP_LINES])
passes, start = 0, perf_counter()
while not passes or perf_counter() - start < LEAST_SECONDS:
    output = translate(lines)
    passes += 1
seconds = (perf_counter() - start) / passes

latencies = []
for line in lines[: job["latency_lines"]]:
    start = perf_counter()
    translate([line])
    latencies.append(perf_counter() - start)

peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In bytes on macOS.
if (status := Path("/proc/self/status")).exists():  # Linux counts the parent's memory in that.
    peak_bytes = 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
measured = {"seconds": seconds, "latencies": latencies, "output": output, "peak_bytes": peak_bytes}
print(json.dumps(measured))
