"""What a training of days meets: faults, changes of mind, and people who watch it."""

import json
import math
import re
import resource
import signal
import struct
import subprocess
import sys
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from halfpint import HalfpintError
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.training import state
from halfpint.training.curves import read_points
from halfpint.training.step import TrainStep
from halfpint.utils.preemption import parse_slurm_time
from helpers import BIN, environment, halfpint
from project import wait_until
from trainings import SHAPE, arguments, run, validations

STEADY = {"warmup_updates": 4, "validate_every": 10, "checkpoint_every": 5}


def started(folder, *words, limit=None):
    return subprocess.Popen(
        [BIN / "halfpint", *words],
        cwd=folder,
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=limit and partial(resource.setrlimit, limit[0], (limit[1], limit[1])),
    )


def same_bytes(folder, first, second):
    return (folder / first).read_bytes() == (folder / second).read_bytes()


def curve(folder, name, key):
    points = read_points(folder / f"{name}.metrics")
    return {point["update"]: point[key] for point in points if key in point}


@pytest.fixture
def overflow(monkeypatch):
    """Blows a weight up before an update, as long as the rate is above `tolerated`."""

    def arrange(at, tolerated):
        apply = TrainStep.apply

        def unstable(self, update, rate):
            if update == at and rate > tolerated:
                self.state.model.embedding.weight.data *= 1e30
            return apply(self, update, rate)

        monkeypatch.setattr(TrainStep, "apply", unstable)

    return arrange


def test_nan_in_the_third_epoch_rolls_back_and_lowers_the_rate(folder, capsys, overflow):
    overflow(at=43, tolerated=0.003)
    model = run(folder, updates=90, learning_rate=0.008, **STEADY)
    log = capsys.readouterr().err
    assert math.ceil(43 / int(re.search(r"an epoch has (\d+)", log)[1])) == 3
    assert re.findall(r"NaN .* update 43\. Rolled back to update (\d+).* to (\S+) ", log) == [
        ("35", "0.004"),
        ("35", "0.002"),
    ]
    assert all(np.isfinite(tensor).all() for tensor in model.tensors.values())
    rates = curve(folder, "model", "learning_rate")
    assert (rates[35], rates[36]) == (0.008, 0.002)
    assert len(read_points(folder / "model.metrics")) == 90 + 9


def test_a_killed_training_remembers_its_lowered_rate(folder, overflow, monkeypatch):
    overflow(at=8, tolerated=0.005)
    keys = {"updates": 30, "learning_rate": 0.008, **STEADY}
    run(folder, "unbroken", **keys)
    apply = TrainStep.apply
    with monkeypatch.context() as patch:
        patch.setattr(
            TrainStep, "apply", lambda *given: sys.exit() if given[1] == 18 else apply(*given)
        )
        with pytest.raises(SystemExit):
            run(folder, **keys)
    run(folder, **keys)
    assert same_bytes(folder, "model", "unbroken")


def test_nan_that_returns_ends_in_a_diagnosis(folder, overflow):
    overflow(at=12, tolerated=0)
    with pytest.raises(HalfpintError, match=r"update 12;.* updates 12, 12, 12 too.* its pairs"):
        run(folder, updates=20, **STEADY)
    assert not (folder / "model").exists()


def test_too_high_a_rate_is_named_and_nan_is_never_saved(folder):
    with pytest.raises(HalfpintError, match=r"NaN or infinite at update \d.*Lower learning_rate"):
        run(folder, learning_rate=1e30, checkpoint_every=1, warmup_updates=5)
    assert not (folder / "model").exists()
    for checkpoint in folder.glob("*.ckpt"):
        assert all(np.isfinite(own).all() for own in state.FORMAT.read(checkpoint)[1].values())


# The limit is set once PyTorch is loaded, whose builds differ by gigabytes.
SHORT_OF_MEMORY = """
import resource, sys, psutil
from halfpint import cli
from halfpint.training.loop import Trainer
run = Trainer.run
def limited(*given, **keys):
    limit = psutil.Process().memory_info().vms + 600_000_000
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    return run(*given, **keys)
Trainer.run = limited
sys.exit(cli.main())
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")


def short_of_memory(folder, **keys):
    command = [sys.executable, "-c", SHORT_OF_MEMORY, *arguments(updates=1, **keys)]
    return subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)


@linux_only
def test_out_of_memory_shrinks_the_pass_and_keeps_the_update(folder):
    keys = {"model": SHAPE | {"feed_forward": 16_384}, "optimizer": "adamw", "dropout": 0}
    result = short_of_memory(folder, batch_tokens=4000, **keys)
    assert result.returncode == 0, result.stderr
    assert "out of memory at update 1. A pass now takes" in result.stderr
    run(folder, "roomy", updates=1, batch_tokens=4000, micro_batch_tokens=500, **keys)
    for key in ("loss", "gradient_norm"):
        assert curve(folder, "model", key) == pytest.approx(curve(folder, "roomy", key), rel=1e-3)


@linux_only
def test_a_pair_that_does_not_fit_names_the_length_limit(folder):
    np.full(8000, 9, "<u2").tofile(folder / layout.ENCODED / layout.IDS)
    np.full(2, 4000, "<u4").tofile(folder / layout.ENCODED / layout.LENGTHS)
    wide = SHAPE | {"feed_forward": 32_768}
    result = short_of_memory(folder, model=wide, batch_tokens=4096, max_sentence_tokens=4096)
    assert result.returncode == 1
    assert "Set max_sentence_tokens below 4000" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_sigterm_saves_and_a_full_disk_costs_no_checkpoint(folder):
    keys = {"updates": 120, "checkpoint_every": 10}
    checkpoint = folder / "model.ckpt"
    with started(folder, *arguments(**keys)) as process:
        wait_until(checkpoint.exists)
        process.send_signal(signal.SIGTERM)
        stopped = re.search(r"error: stopped at update (\d+)", process.stderr.read())[1]
    assert process.returncode == 1
    saved = checkpoint.read_bytes()

    with started(folder, *arguments(**keys), limit=(resource.RLIMIT_FSIZE, 100_000)) as process:
        log = process.stderr.read()
    assert f"resumed from update {stopped}\n" in log
    assert re.fullmatch(r"error: \S+/model\.\S*ckpt: .* Make room.*", log.splitlines()[-1])
    assert checkpoint.read_bytes() == saved
    assert not list(folder.glob(".*partial"))

    assert halfpint(*arguments(**keys), cwd=folder).returncode == 0
    assert halfpint(*arguments("unbroken", **keys), cwd=folder).returncode == 0
    assert same_bytes(folder, "model", "unbroken")
    assert curve(folder, "model", "loss") == curve(folder, "unbroken", "loss")


def test_a_second_job_waits_for_an_orphan_and_repeats_no_work(folder):
    keys = {"updates": 100, "checkpoint_every": 1}
    with started(folder, *arguments(**keys)) as orphan:
        wait_until((folder / "model.ckpt").exists)
        orphan.send_signal(signal.SIGSTOP)
        with started(folder, *arguments(**keys)) as second:
            waits = any("waiting for another job" in line for line in second.stderr)
            orphan.send_signal(signal.SIGCONT)
            log = second.stderr.read()
        orphan.stderr.read()
    assert (waits, orphan.returncode, second.returncode) == (True, 0, 0)
    assert "resumed from update 100" in log
    assert "tokens/s" not in log


def test_a_damaged_checkpoint_gives_way_to_an_earlier_one(folder, capsys):
    run(folder, "unbroken", updates=20)
    run(folder, updates=20)
    (folder / "model.ckpt").write_bytes(b"torn")
    run(folder, updates=20)
    assert re.search(r"warning: .*model.ckpt.*\nresumed from update 8\n", capsys.readouterr().err)
    assert same_bytes(folder, "model", "unbroken")


def test_other_settings_are_not_resumed_and_the_log_says_why(folder, capsys):
    run(folder)
    run(folder, dropout=0.2, seed=2)
    assert "dropout, seed changed. Starting again." in capsys.readouterr().err


def test_a_finished_training_keeps_two_checkpoints(folder):
    run(folder, updates=30, checkpoint_every=2)
    assert {path.name for path in folder.glob("*ckpt*")} == {"model.ckpt", "model.plateau.ckpt"}


@pytest.mark.parametrize(("updates", "resumed"), [(60, 12), (31, 12), (20, None)])
def test_another_length_goes_on_from_before_the_decay(folder, capsys, updates, resumed):
    run(folder, "unbroken", updates=updates, **STEADY)
    run(folder, updates=30, **STEADY)
    capsys.readouterr()
    run(folder, updates=updates, **STEADY)
    expected = f"resumed from update {resumed}\n" if resumed else "updates changed. Starting again."
    assert expected in capsys.readouterr().err
    assert same_bytes(folder, "model", "unbroken")


def test_a_warm_up_that_followed_the_length_is_named(folder, capsys):
    run(folder, updates=20)
    run(folder, updates=40)
    assert "With warmup_updates: 2, it would go on from update 8." in capsys.readouterr().err


def test_epochs_give_the_length(folder, capsys):
    tokens = EncodedCorpus.open(folder / layout.ENCODED).target_tokens
    run(folder, epochs=1.5)
    assert max(validations(capsys.readouterr().err)) == math.ceil(1.5 * tokens / 300)
    run(folder, "tuned", epochs=1.5, finetune={"epochs": 0.5})
    assert max(validations(capsys.readouterr().err)) == math.ceil(0.5 * tokens / 300)


def test_patience_stops_early_and_more_of_it_goes_on(folder, capsys):
    keys = {"updates": 1000, "validate_every": 2, "learning_rate": 1e-30}  # Nothing ever gains.
    assert run(folder, patience=2, **keys).selected_update == 2
    assert "stopped at update 6: no gain in 2 validations" in capsys.readouterr().err
    run(folder, patience=3, **keys)
    assert re.search("resumed from update 6\n.*stopped at update 8", capsys.readouterr().err, re.S)


def test_nan_just_after_more_patience_keeps_the_work(folder, capsys, overflow):
    keys = {"updates": 1000, "validate_every": 2, "learning_rate": 1e-30, "warmup_updates": 0}
    run(folder, patience=2, **keys)
    overflow(at=7, tolerated=0.9e-30)
    run(folder, patience=3, **keys)
    assert "Rolled back to update 6" in capsys.readouterr().err


def test_less_patience_starts_again_if_it_would_have_stopped_before_the_best(
    folder, capsys, monkeypatch
):
    scores = iter([1, 0, 0, 2, 1, 0, 0])
    monkeypatch.setattr(
        "halfpint.training.run.Validator.__call__", lambda *_: state.Score(next(scores), 1)
    )
    assert run(folder, updates=4, validate_every=1, patience=3).selected_update == 4
    assert run(folder, updates=4, validate_every=1, patience=2).selected_update == 1
    assert "patience changed" in capsys.readouterr().err


def test_an_automatic_rate_is_plotted_kept_and_trains_as_if_it_were_given(folder, capsys):
    run(folder, updates=10, learning_rate="auto")
    chosen = float(re.search(r"auto chose (\S+)", capsys.readouterr().err)[1])
    assert 1e-4 < chosen < 0.1
    plot = folder / "model.metrics" / layout.RANGE_TEST
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")
    assert json.loads(plot.with_suffix(".json").read_text())["chosen"] == chosen

    run(folder, "given", updates=10, learning_rate=chosen)
    assert same_bytes(folder, "model", "given")
    run(folder, updates=10, learning_rate="auto")
    assert "tries" not in capsys.readouterr().err


def test_tensorboard_gets_what_the_json_lines_hold(folder, capsys):
    run(folder, updates=10, **STEADY)
    run(folder, updates=20, **STEADY)
    bleu = {update: own for update, (own, _) in validations(capsys.readouterr().err).items()}
    assert curve(folder, "model", "validation_bleu") == pytest.approx(bleu, abs=0.01)

    (events,) = (folder / "model.metrics").glob("events.out.tfevents.*")
    records, losses = events.read_bytes(), []
    while records:  # A length, its checksum, an event, and its checksum.
        (size,) = struct.unpack_from("<Q", records)
        event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
        losses += [own.simple_value for own in event.summary.value if own.tag == "loss"]
    assert len(losses) == 20
    assert losses == pytest.approx(list(curve(folder, "model", "loss").values()))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0:59\n", 59), ("2:03:04", 7384), ("1-00:00:01", 86_401), ("UNLIMITED", math.inf)],
)
def test_slurms_time_left_is_read(text, seconds):
    assert parse_slurm_time(text) == seconds
