"""Two real processes, through torchrun and gloo."""

import re
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from halfpint.training.curves import read_points
from helpers import BIN, environment
from project import kill_with_children, wait_until
from trainings import arguments, run

KEYS = {"dropout": 0, "warmup_updates": 2, "validate_every": 10, "micro_batch_tokens": 100}


@contextmanager
def launched(folder, *options, **keys):
    with psutil.Popen(
        [BIN / "halfpint", "launch", *options, BIN / "halfpint", *arguments(**KEYS | keys)],
        cwd=folder,
        env=environment(GLOO_SOCKET_IFNAME="lo0" if psutil.MACOS else "lo"),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            kill_with_children(process)


def finish(process):
    log = process.stderr.read()
    assert process.wait() == 0, log
    return log


def assert_same_curves(folder, updates):
    ours, alone = (read_points(folder / f"{name}.metrics") for name in ("model", "alone"))
    assert ours[-1]["update"] == updates
    for found, expected in zip(ours, alone, strict=True):
        for key in found.keys() & {"loss", "gradient_norm", "validation_loss"}:
            assert found[key] == pytest.approx(expected[key], rel=1e-3), (key, found)


def test_two_processes_match_one_and_resume_each_others_checkpoints(folder, capsys):
    run(folder, "alone", updates=30, **KEYS)
    run(folder, updates=10, **KEYS)
    with launched(folder, "--processes", "2", updates=20) as process:
        log = finish(process)
    assert "2 processes of 1 threads" in log
    assert re.findall(r"resumed from update (\d+)", log) == ["4"]  # One rank talks.
    run(folder, updates=30, **KEYS)
    assert "resumed from update 8" in capsys.readouterr().err
    assert_same_curves(folder, 30)


def test_two_nodes_meet_through_a_folder(folder):
    keys = {"updates": 10, "batch_tokens": 65, "optimizer": "adamw"}
    run(folder, "alone", **KEYS | keys)
    options = ["--processes", "1", "--nodes", "2", "--meeting", "meeting"]
    with ExitStack() as stack:
        nodes = [stack.enter_context(launched(folder, *options, **keys)) for _ in range(2)]
        assert "".join(map(finish, nodes)).count("kept update 10") == 1
    assert_same_curves(folder, 10)


def test_one_ranks_death_stops_them_all_and_nothing_listens_outwards(folder):
    with launched(folder, "--processes", "2", updates=10**6, checkpoint_every=2) as process:
        wait_until((folder / "model.ckpt").exists)
        ranks = sorted(process.children(), key=lambda child: child.environ()["RANK"])
        sockets = [own for member in [process, *ranks] for own in member.net_connections()]
        assert {own.laddr.ip for own in sockets} <= {"127.0.0.1", "::1"}
        ranks[1].kill()
        log = process.stderr.read()
        assert process.wait() == 1
        assert not ranks[0].is_running()
    assert "error: rank 1 ended with status -9" in log
    assert "Traceback" not in log
    assert not (folder / "model").exists()
