"""Test training in two real processes, through torchrun and gloo."""

import re
import sys
from contextlib import ExitStack

import psutil
import pytest

from halfpint.formats.curves import read_points
from helpers import BIN
from project import started, wait_until
from trainings import run_training, train_arguments

COMMON_KEYS = {"dropout": 0, "warmup_updates": 2, "validate_every": 10, "micro_batch_tokens": 100}

# This runs the command, and then prints its status and whether its process group was freed.
WATCH_PROCESS_GROUP = """
import sys, weakref
from torch import distributed
from halfpint.cli import main

def init_and_watch(*arguments, init=distributed.init_process_group):
    global group
    init(*arguments)
    group = weakref.ref(distributed.group.WORLD)

distributed.init_process_group = init_and_watch
status = main(sys.argv[1:])
print(f"status {status}, freed {group() is None}")
"""


def launched(folder, *options, program=(BIN / "halfpint",), **keys):
    """Return a context manager that runs a training under `halfpint launch`."""
    training = [*program, *train_arguments(**COMMON_KEYS | keys)]
    command = [BIN / "halfpint", "launch", *options, *training]
    return started(command, folder, GLOO_SOCKET_IFNAME="lo0" if psutil.MACOS else "lo")


def finish(process):
    """Wait for the process to succeed, and return its log."""
    log = process.stdout.read()
    assert process.wait() == 0, log
    return log


def assert_same_curves(folder, updates):
    distributed, single = (read_points(folder / f"{name}.metrics") for name in ("model", "single"))
    assert distributed[-1]["update"] == updates
    for actual, expected in zip(distributed, single, strict=True):
        for key in actual.keys() & {"loss", "gradient_norm", "validation_loss"}:
            assert actual[key] == pytest.approx(expected[key], rel=1e-3), (key, actual)


def test_two_processes_match_one_and_resume_each_others_checkpoints(folder, capsys):
    run_training(folder, "single", updates=30, **COMMON_KEYS)
    run_training(folder, updates=10, **COMMON_KEYS)
    with launched(folder, "--processes", "2", updates=20) as process:
        log = finish(process)
    assert "2 processes of 1 threads" in log
    assert "OMP_NUM_THREADS" not in log  # torchrun's advice does not apply.
    assert re.findall(r"resumed from update (\d+)", log) == ["4"]  # Only one rank logs.
    run_training(folder, updates=30, **COMMON_KEYS)
    assert "resumed from update 8" in capsys.readouterr().err
    assert_same_curves(folder, 30)


@pytest.mark.slow
def test_two_nodes_rendezvous_through_a_folder(folder):
    keys = {"updates": 10, "batch_tokens": 65, "optimizer": "adamw"}
    run_training(folder, "single", **COMMON_KEYS | keys)
    options = ["--processes", "1", "--nodes", "2", "--meeting", "meeting"]
    with ExitStack() as stack:
        nodes = [stack.enter_context(launched(folder, *options, **keys)) for _ in range(2)]
        assert "".join(map(finish, nodes)).count("kept update 10") == 1
    assert_same_curves(folder, 10)


@pytest.mark.parametrize(("learning_rate", "status"), [(0.001, 0), (1e30, 1)])
@pytest.mark.slow
def test_a_rank_frees_its_process_group_before_it_exits(folder, learning_rate, status):
    """A gloo thread that is still running when Python exits can abort the process."""
    program = [sys.executable, "-c", WATCH_PROCESS_GROUP]
    with launched(folder, "--processes", "2", program=program, learning_rate=learning_rate) as job:
        log = finish(job)
    assert log.count(f"status {status}, freed True") == 2, log


def test_one_ranks_death_stops_them_all_and_only_loopback_is_used(folder):
    with launched(folder, "--processes", "2", updates=10**6, checkpoint_every=2) as process:
        wait_until((folder / "model.ckpt").exists)
        ranks = sorted(process.children(), key=lambda child: child.environ()["RANK"])
        sockets = [socket for member in [process, *ranks] for socket in member.net_connections()]
        assert {socket.laddr.ip for socket in sockets} <= {"127.0.0.1", "::1"}
        ranks[1].kill()
        log = process.stdout.read()
        assert process.wait() == 1
        assert not ranks[0].is_running()
    assert "error: rank 1 ended with status -9" in log
    assert "Traceback" not in log
    assert not (folder / "model").exists()
