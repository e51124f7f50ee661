"""Test the real `halfpint train` under memory limits, signals, a full disk and a second job."""

import os
import re
import resource
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from halfpint.formats import layout
from halfpint.training.kernels import KERNEL_VARIABLE
from helpers import BIN, environment, halfpint
from project import wait_until
from trainings import SHAPE, read_curve, run_training, same_bytes, train_arguments

# The limit is set once PyTorch is loaded, whose builds differ by gigabytes.
MAIN_WITH_MEMORY_LIMIT = """
import resource, sys, psutil
from halfpint import cli
from halfpint.training.trainer import Trainer
original = Trainer.run
def with_memory_limit(*args, **kwargs):
    limit = psutil.Process().memory_info().vms + 600_000_000
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    return original(*args, **kwargs)
Trainer.run = with_memory_limit
sys.exit(cli.main())
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")


def train_with_little_memory(folder, **keys):
    command = [sys.executable, "-c", MAIN_WITH_MEMORY_LIMIT, *train_arguments(updates=1, **keys)]
    variables = environment(**{KERNEL_VARIABLE: os.environ.get(KERNEL_VARIABLE, "")})
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def start_halfpint(folder, *args, limit=None):
    """Start the command. `limit` is a resource and its maximum, as for `setrlimit`."""
    return subprocess.Popen(
        [BIN / "halfpint", *args],
        cwd=folder,
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=limit and partial(resource.setrlimit, limit[0], (limit[1], limit[1])),
    )


@linux_only
@pytest.mark.usefixtures("each_backend")
def test_out_of_memory_shrinks_the_micro_batch_and_keeps_the_gradient(folder):
    model = SHAPE | {"width": 4, "feed_forward": 32_768, "encoder_layers": 5}
    keys = {"model": model, "optimizer": "adamw", "dropout": 0}
    result = train_with_little_memory(folder, batch_tokens=1100, **keys)
    assert result.returncode == 0, result.stderr
    assert "out of memory at update 1. A micro-batch now holds" in result.stderr
    run_training(folder, "reference", updates=1, batch_tokens=1100, micro_batch_tokens=100, **keys)
    for key in ("loss", "gradient_norm"):
        assert read_curve(folder, "model", key) == pytest.approx(
            read_curve(folder, "reference", key), rel=1e-3
        )


@linux_only
@pytest.mark.usefixtures("each_backend")
def test_a_pair_that_does_not_fit_names_the_length_limit(folder):
    np.full(8000, 9, "<u2").tofile(folder / layout.ENCODED / layout.IDS)
    np.full(2, 4000, "<u4").tofile(folder / layout.ENCODED / layout.LENGTHS)
    wide = SHAPE | {"feed_forward": 32_768}
    result = train_with_little_memory(
        folder, model=wide, batch_tokens=4096, max_sentence_tokens=4096
    )
    assert result.returncode == 1
    assert "Set max_sentence_tokens below 4000" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_sigterm_saves_and_a_full_disk_costs_no_checkpoint(folder):
    keys = {"updates": 120, "checkpoint_every": 10}
    checkpoint = folder / "model.ckpt"
    with start_halfpint(folder, *train_arguments(**keys)) as process:
        wait_until(checkpoint.exists)
        process.send_signal(signal.SIGTERM)
        stopped_at = re.search(r"error: stopped at update (\d+)", process.stderr.read())[1]
    assert process.returncode == 1
    saved = checkpoint.read_bytes()

    with start_halfpint(
        folder, *train_arguments(**keys), limit=(resource.RLIMIT_FSIZE, 100_000)
    ) as process:
        log = process.stderr.read()
    assert f"resumed from update {stopped_at}\n" in log
    assert re.fullmatch(r"error: \S+/model\.\S*ckpt: .* Make room.*", log.splitlines()[-1])
    assert checkpoint.read_bytes() == saved
    assert not list(folder.glob(".*partial"))

    assert halfpint(*train_arguments(**keys), cwd=folder).returncode == 0
    assert halfpint(*train_arguments("uninterrupted", **keys), cwd=folder).returncode == 0
    assert same_bytes(folder, "model", "uninterrupted")
    assert read_curve(folder, "model", "loss") == read_curve(folder, "uninterrupted", "loss")


@pytest.mark.slow
def test_a_second_job_waits_for_an_orphan_and_repeats_no_work(folder):
    keys = {"updates": 100, "checkpoint_every": 1}
    with start_halfpint(folder, *train_arguments(**keys)) as orphan:
        wait_until((folder / "model.ckpt").exists)
        orphan.send_signal(signal.SIGSTOP)
        with start_halfpint(folder, *train_arguments(**keys)) as second:
            waited = any("waiting for another job" in line for line in second.stderr)
            orphan.send_signal(signal.SIGCONT)
            log = second.stderr.read()
        orphan.stderr.read()
    assert (waited, orphan.returncode, second.returncode) == (True, 0, 0)
    assert "resumed from update 100" in log
    assert "tokens/s" not in log
