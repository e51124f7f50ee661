"""What this process may use of the machine."""

import os
import platform
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from halfpint.utils.errors import HalfpintError


def available_cores() -> int:
    """The cores that affinity (`taskset`, SLURM) and any cgroup quota leave to this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cores or 1, *cgroup_quotas()]))


def cgroup_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The CPU quotas, in whole cores, of this process's control groups and their parents."""
    for membership in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        relative = Path(group.lstrip("/"))
        for ancestor in (relative, *relative.parents):
            folder = root / "sys/fs/cgroup" / controllers / ancestor
            version_1 = (
                f"{_read(folder / 'cpu.cfs_quota_us')} {_read(folder / 'cpu.cfs_period_us')}"
            )
            match (_read(folder / "cpu.max") or version_1).split():
                case [quota, period] if quota.isdigit():
                    yield int(quota) // int(period)


def requested_device() -> str:
    wanted = os.environ.get("HALFPINT_DEVICE") or "auto"
    if wanted not in ("auto", "cpu", "cuda"):
        raise HalfpintError(f"HALFPINT_DEVICE={wanted} is unknown. Use auto, cpu or cuda.")
    return wanted


def cpu_name() -> str:
    return _proc_field("cpuinfo", "model name") or platform.processor() or platform.machine()


def cpu_has_bf16() -> bool:
    return "avx512_bf16" in _proc_field("cpuinfo", "flags").split()


def peak_memory_mb(*, children: bool = False) -> float:
    """The peak resident memory of this process, or of its largest child, in units of 10^6 bytes."""
    # On Linux, getrusage also counts the memory of the program that this one replaced.
    if not children and (high_water := _proc_field("self/status", "VmHWM")):
        return int(high_water.split()[0]) * 1024 / 1e6
    return max_rss_mb(
        resource.getrusage(resource.RUSAGE_CHILDREN if children else resource.RUSAGE_SELF)
    )


def max_rss_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _proc_field(file: str, name: str) -> str:
    for line in _read(Path("/proc") / file).splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def _read(path: Path) -> str:
    """A Linux status file, or nothing where the system lacks it."""
    try:
        return path.read_text()
    except OSError:
        return ""
