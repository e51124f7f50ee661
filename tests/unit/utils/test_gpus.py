import subprocess
import sys
from contextlib import ExitStack

import pytest

from halfpint.utils import gpus
from helpers import environment

JOB = """
import os, sys
from halfpint.utils.gpus import claim_gpus
claim_gpus(int(sys.argv[1]))
claim_gpus(1)
print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
input()
"""


def test_jobs_get_different_gpus_and_wait_when_none_is_free(tmp_path):
    variables = environment(CUDA_VISIBLE_DEVICES="4,5,7", HALFPINT_GPU_LOCKS=str(tmp_path))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:

        def start(count):
            command = [sys.executable, "-c", JOB, str(count)]
            return stack.enter_context(subprocess.Popen(command, env=variables, text=True, **pipes))

        first = start(1)
        assert first.stdout.readline() == "4\n"
        assert start(1).stdout.readline() == "5\n"
        assert start(4).stdout.readline() == "4,5,7\n"  # It could wait for ever.
        third = start(2)
        assert "waiting for another job" in third.stderr.readline()
        first.kill()
        assert third.stdout.readline() == "7,4\n"


@pytest.mark.parametrize(
    ("script", "expected"),
    [("echo GPU-a; echo GPU-b", ["GPU-a", "GPU-b"]), ("echo no driver; exit 9", []), (None, [])],
)
def test_nvidia_smi_lists_the_gpus_unless_the_variable_does(
    tmp_path, monkeypatch, script, expected
):
    if script:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus.visible_gpus() == expected
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpus.visible_gpus() == []
