"""Test whole trainings in this process: learning, early stopping, rollbacks and resuming."""

import json
import math
import re
import struct
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from halfpint import HalfpintError
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.formats.curves import read_points
from halfpint.training.step import TrainStep
from halfpint.training.validation import validate
from halfpint.utils.files import read_tsv
from trainings import (
    CPU,
    FIXED_SCHEDULE,
    inject_overflow,
    read_curve,
    run_training,
    same_bytes,
    validation_scores,
)


@pytest.mark.parametrize(("decoder", "optimizer"), [("ssru", "adamw"), ("attention", "muon")])
@pytest.mark.usefixtures("each_backend")
def test_training_learns_and_keeps_the_best_checkpoint(folder, capsys, decoder, optimizer):
    model = run_training(
        folder,
        decoder=decoder,
        optimizer=optimizer,
        updates=90,
        validate_every=30,
        learning_rate=0.01,
    )
    log = capsys.readouterr().err
    scores = validation_scores(log)
    assert re.search(r"update 90/90  loss \S+  \S+ tokens/s  0:00:00 left", log)
    assert model.selected_update == max(scores, key=scores.get)
    assert -scores[90][1] < 0.6 * np.log(model.architecture.vocab_size)


@pytest.mark.usefixtures("each_backend")
def test_the_finetune_trains_biases_and_saves_the_weights_that_it_validated(folder, capsys):
    student = run_training(folder)
    tuned = run_training(
        folder, "tuned", finetune={"updates": 20, "validate_every": 10, "learning_rate": 0.005}
    )
    scores = validation_scores(capsys.readouterr().err)
    assert (tuned.kind, tuned.finetuned) == ("qat8", True)
    assert tuned.selected_update > 0
    for name, tensor in tuned.tensors.items():
        assert name.endswith("key.bias") or not np.array_equal(tensor, student.tensors[name]), name

    score = validate(read_tsv(folder / layout.VALID_PAIRS), tuned.binarized(), "int8", CPU, 1, {})
    assert -score.loss == pytest.approx(scores[tuned.selected_update][1], abs=1e-4)


@pytest.mark.parametrize("finetune", [{"updates": 0}, {"updates": 3, "learning_rate": 10}])
def test_the_finetune_keeps_update_0_if_nothing_beats_it(folder, finetune):
    student = run_training(folder, updates=150, learning_rate=0.01)
    tuned = run_training(folder, "tuned", finetune=finetune)
    assert tuned.selected_update == 0
    np.testing.assert_equal(tuned.tensors, student.tensors)


@pytest.mark.usefixtures("each_backend")
def test_nan_in_the_third_epoch_rolls_back_and_lowers_the_learning_rate(
    folder, capsys, monkeypatch
):
    inject_overflow(monkeypatch, at=43, above=0.003)
    model = run_training(folder, updates=90, learning_rate=0.008, **FIXED_SCHEDULE)
    log = capsys.readouterr().err
    assert math.ceil(43 / int(re.search(r"an epoch has (\d+)", log)[1])) == 3
    assert re.findall(r"NaN .* update 43\. Rolled back to update (\d+).* to (\S+) ", log) == [
        ("35", "0.004"),
        ("35", "0.002"),
    ]
    assert all(np.isfinite(tensor).all() for tensor in model.tensors.values())
    learning_rates = read_curve(folder, "model", "learning_rate")
    assert (learning_rates[35], learning_rates[36]) == (0.008, 0.002)
    assert len(read_points(folder / "model.metrics")) == 90 + 9


@pytest.mark.usefixtures("each_backend")
def test_a_killed_training_remembers_its_lowered_learning_rate(folder, monkeypatch):
    inject_overflow(monkeypatch, at=8, above=0.005)
    keys = {"updates": 30, "learning_rate": 0.008, **FIXED_SCHEDULE}
    run_training(folder, "uninterrupted", **keys)
    apply = TrainStep.apply
    with monkeypatch.context() as patch:
        patch.setattr(
            TrainStep, "apply", lambda *args: sys.exit() if args[1] == 18 else apply(*args)
        )
        with pytest.raises(SystemExit):
            run_training(folder, **keys)
    run_training(folder, **keys)
    assert same_bytes(folder, "model", "uninterrupted")


@pytest.mark.parametrize(("updates", "resumed"), [(60, 12), (31, 12), (20, None)])
def test_a_changed_length_resumes_from_before_the_decay(folder, capsys, updates, resumed):
    run_training(folder, "uninterrupted", updates=updates, **FIXED_SCHEDULE)
    run_training(folder, updates=30, **FIXED_SCHEDULE)
    capsys.readouterr()
    run_training(folder, updates=updates, **FIXED_SCHEDULE)
    expected = f"resumed from update {resumed}\n" if resumed else "updates changed. Starting again."
    assert expected in capsys.readouterr().err
    assert same_bytes(folder, "model", "uninterrupted")


@pytest.mark.usefixtures("each_backend")
def test_an_automatic_learning_rate_is_plotted_checkpointed_and_trains_like_an_explicit_one(
    folder, capsys
):
    run_training(folder, updates=10, learning_rate="auto")
    chosen = float(re.search(r"auto chose (\S+)", capsys.readouterr().err)[1])
    assert 1e-4 < chosen < 0.1
    plot = folder / "model.metrics" / layout.RANGE_TEST
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")
    assert json.loads(plot.with_suffix(".json").read_text())["chosen"] == chosen

    run_training(folder, "explicit", updates=10, learning_rate=chosen)
    assert same_bytes(folder, "model", "explicit")
    run_training(folder, updates=10, learning_rate="auto")
    assert "tries" not in capsys.readouterr().err


def test_epochs_set_the_number_of_updates(folder, capsys):
    tokens = EncodedCorpus.open(folder / layout.ENCODED).target_tokens
    run_training(folder, epochs=1.5)
    assert max(validation_scores(capsys.readouterr().err)) == math.ceil(1.5 * tokens / 300)
    run_training(folder, "tuned", epochs=1.5, finetune={"epochs": 0.5})
    assert max(validation_scores(capsys.readouterr().err)) == math.ceil(0.5 * tokens / 300)


def test_a_recurring_nan_ends_in_a_diagnosis(folder, monkeypatch):
    inject_overflow(monkeypatch, at=12, above=0)
    with pytest.raises(HalfpintError, match=r"update 12;.* updates 12, 12, 12 too.* its batch"):
        run_training(folder, updates=20, **FIXED_SCHEDULE)
    assert not (folder / "model").exists()


def test_nan_just_after_more_patience_keeps_the_work(folder, capsys, monkeypatch):
    keys = {"updates": 1000, "validate_every": 2, "learning_rate": 1e-30, "warmup_updates": 0}
    run_training(folder, patience=2, **keys)
    inject_overflow(monkeypatch, at=7, above=0.9e-30)
    run_training(folder, patience=3, **keys)
    assert "Rolled back to update 6" in capsys.readouterr().err


def test_a_finished_training_keeps_two_checkpoints(folder):
    run_training(folder, updates=30, checkpoint_every=2)
    assert {path.name for path in folder.glob("*ckpt*")} == {"model.ckpt", "model.plateau.ckpt"}


def test_a_corrupt_checkpoint_falls_back_to_an_earlier_one(folder, capsys):
    run_training(folder, "uninterrupted", updates=20)
    run_training(folder, updates=20)
    (folder / "model.ckpt").write_bytes(b"torn")
    run_training(folder, updates=20)
    assert re.search(r"warning: .*model.ckpt.*\nresumed from update 8\n", capsys.readouterr().err)
    assert same_bytes(folder, "model", "uninterrupted")


def test_the_log_names_the_warm_up_that_would_allow_resuming(folder, capsys):
    run_training(folder, updates=20)
    run_training(folder, updates=40)
    assert "With warmup_updates: 2, it would resume from update 8." in capsys.readouterr().err


def test_tensorboard_gets_what_the_json_lines_hold(folder, capsys):
    run_training(folder, updates=10, **FIXED_SCHEDULE)
    run_training(folder, updates=20, **FIXED_SCHEDULE)
    bleu = {
        update: score[0] for update, score in validation_scores(capsys.readouterr().err).items()
    }
    assert read_curve(folder, "model", "validation_bleu") == pytest.approx(bleu, abs=0.01)

    (events,) = (folder / "model.metrics").glob("events.out.tfevents.*")
    records, losses = events.read_bytes(), []
    while records:  # A length, its checksum, an event, and its checksum.
        (size,) = struct.unpack_from("<Q", records)
        event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
        losses += [value.simple_value for value in event.summary.value if value.tag == "loss"]
    assert len(losses) == 20
    assert losses == pytest.approx(list(read_curve(folder, "model", "loss").values()))


def test_patience_stops_early_and_more_patience_resumes(folder, capsys):
    keys = {"updates": 1000, "validate_every": 2, "learning_rate": 1e-30}  # Nothing ever improves.
    assert run_training(folder, patience=2, **keys).selected_update == 2
    assert "stopped at update 6: no gain in 2 validations" in capsys.readouterr().err
    run_training(folder, patience=3, **keys)
    assert re.search("resumed from update 6\n.*stopped at update 8", capsys.readouterr().err, re.S)


def test_a_short_run_with_a_huge_validation_line_validates_its_last_update(folder, capsys):
    with (folder / layout.VALID_PAIRS).open("a") as valid:
        valid.write(f"{'dog ' * 2000}\t{'Hund ' * 2000}\n")
    assert run_training(folder, updates=5, validate_every=100).selected_update == 5
    assert list(validation_scores(capsys.readouterr().err)) == [5]
