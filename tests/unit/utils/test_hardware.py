import os

import pytest

from halfpint import Translator
from halfpint.utils import hardware


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({"cpu.max": "max 100000"}, []),
        ({"jobs/cpu.max": "250000 100000", "jobs/mine/cpu.max": "max 100000"}, [2]),
        (
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            [3],
        ),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_cgroup_quotas_are_read_from_v1_and_v2(tmp_path, files, quotas):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": "3:cpu,cpuacct:/box\n0::/jobs/mine\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(hardware.cgroup_quotas(tmp_path)) == quotas


def test_threads_follow_a_quota_below_one_core(models, monkeypatch):
    monkeypatch.setattr(hardware, "cgroup_quotas", lambda: [0])
    assert Translator(models["int8"]).threads == 1


def test_a_system_with_no_proc_and_no_affinity_still_works(monkeypatch):
    monkeypatch.setattr(hardware, "_read", lambda path: "")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert hardware.available_cores() == os.cpu_count()
    assert hardware.peak_memory_mb() > 0
    assert hardware.cpu_name()
    assert not hardware.cpu_has_bf16()
