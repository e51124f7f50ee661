"""Report the cores, CPU features and device available to this process, and its memory use."""

import os
import platform
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from halfpint.utils.errors import HalfpintError


def available_cores() -> int:
    """Return the number of cores that affinity (`taskset`, SLURM) and cgroup quotas allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cores or 1, *cgroup_quotas()]))


def cgroup_quotas(root: Path = Path("/")) -> Iterator[int]:
    """Yield the CPU quotas, in whole cores, of this process's cgroups and their ancestors."""
    for membership in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        relative = Path(group.lstrip("/"))
        for ancestor in (relative, *relative.parents):
            folder = root / "sys/fs/cgroup" / controllers / ancestor
            cgroup_v1 = [_read(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
            match (_read(folder / "cpu.max") or " ".join(cgroup_v1)).split():
                case [quota, period] if quota.isdigit():
                    yield int(quota) // int(period)


def requested_device() -> str:
    device = os.environ.get("HALFPINT_DEVICE") or "auto"
    if device not in ("auto", "cpu", "cuda"):
        raise HalfpintError(f"HALFPINT_DEVICE={device} is unknown. Use auto, cpu or cuda.")
    return device


def cpu_name() -> str:
    return _proc_field("cpuinfo", "model name") or platform.processor() or platform.machine()


def cpu_has_bf16() -> bool:
    return "avx512_bf16" in _proc_field("cpuinfo", "flags").split()


def physical_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def peak_memory_mb(*, children: bool = False) -> float:
    """Return the peak resident memory of this process, or of its largest child, in 10^6 bytes."""
    # On Linux, getrusage also counts the memory of the program that this one replaced.
    if not children and (high_water := _proc_field("self/status", "VmHWM")):
        return int(high_water.split()[0]) * 1024 / 1e6
    who = resource.RUSAGE_CHILDREN if children else resource.RUSAGE_SELF
    return max_rss_mb(resource.getrusage(who))


def max_rss_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _proc_field(file: str, name: str) -> str:
    for line in _read(Path("/proc") / file).splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def _read(path: Path) -> str:
    """Return the text of a Linux status file, or an empty string if it cannot be read."""
    try:
        return path.read_text()
    except OSError:
        return ""
