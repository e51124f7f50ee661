"""Run every path that a GPU takes: on a stand-in device, and with `make test-gpu` on a real one."""

import re
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

import pytest
import torch

import pretrained
import stand_in_gpu
from halfpint import Translator
from halfpint.config.data import Languages
from halfpint.config.teachers import HuggingFaceTeacher, TeacherSettings
from halfpint.config.training import TrainSettings
from halfpint.data.dataset import write_encoded
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.models.layers import SSRU
from halfpint.models.transformer import PaddedBatch, build_model
from halfpint.teachers.halfpint_model import HalfpintModel
from halfpint.teachers.huggingface.model import PretrainedModel
from halfpint.teachers.huggingface.training import summed_loss
from halfpint.teachers.kinds import teacher_kind
from halfpint.training import devices, lr_finder
from halfpint.training.dag_loss import DagLoss
from halfpint.training.losses import Batch
from halfpint.training.run import train
from halfpint.training.trainer import Trainer
from halfpint.utils.files import read_json, write_tsv
from helpers import DECODERS, pairs, random_dag, random_model, random_shortlist, sentences
from trainings import CPU, SHAPE, read_curve, run_training, train_settings


@contextmanager
def stand_in(monkeypatch):
    autocast = torch.autocast
    monkeypatch.setattr(devices, "choose_device", lambda: stand_in_gpu.DEVICE)
    monkeypatch.setattr(torch, "autocast", lambda _, *args, **keys: autocast("cpu", *args, **keys))
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", id)
    monkeypatch.setattr(torch, "inference_mode", torch.no_grad)  # It would hide some operations.
    with stand_in_gpu.StandInGpu() as device:
        yield device


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    """Return a context in which halfpint takes the device for its GPU."""

    @contextmanager
    def use_gpu():
        with monkeypatch.context() as patch:
            patch.setenv("HALFPINT_DEVICE", "cuda")
            if request.param == "cuda":
                yield
            else:
                with stand_in(patch) as device:
                    yield
                assert device.operations

    return use_gpu


@pytest.fixture
def folder(folder):
    """Keep validation short, as every operation on the stand-in goes through Python."""
    write_tsv(folder / layout.VALID_PAIRS, [("A dog.", "Ein Hund."), ("Hi", "Hallo")])
    return folder


def assert_same_curves(folder, first, second):
    for key in ("loss", "gradient_norm", "validation_loss"):
        expected = read_curve(folder, second, key)
        assert read_curve(folder, first, key) == pytest.approx(expected, rel=0.02), key


def finetune(folder, name, teacher=None, **changes):
    keys = train_settings(finetune={"updates": 3}, dropout=0) | changes
    files = {"start": folder / "model", "checkpoint": folder / f"{name}.ckpt", "teacher": teacher}
    train(TrainSettings(**keys), folder=folder, output=folder / name, threads=1, **files)


@pytest.mark.parametrize(("decoder", "optimizer"), [("ssru", "muon"), ("attention", "adamw")])
def test_training_and_validation_match_the_cpu_which_resumes_them(
    folder, gpu, capsys, decoder, optimizer
):
    keys = {"decoder": decoder, "optimizer": optimizer, "dropout": 0, "micro_batch_tokens": 200}
    keys |= {"warmup_updates": 1, "validate_every": 5}
    run_training(folder, "cpu", updates=8, **keys)
    with gpu():
        run_training(folder, updates=5, **keys)
        run_training(folder, updates=8, **keys)
    assert_same_curves(folder, "model", "cpu")
    run_training(folder, updates=9, **keys)
    assert re.findall(r"resumed from update (\d+)", capsys.readouterr().err) == ["2", "3"]


@pytest.mark.parametrize(
    "changes", [{"guided_alignment": 0.1}, {"scales": "tensor"}, {"bits": 4, "word_level": 0.5}]
)
def test_the_finetunes_and_word_level_distillation_match_the_cpu(folder, gpu, changes):
    run_training(folder)
    teacher = folder / "model" if "word_level" in changes else None
    finetune(folder, "cpu", teacher, **changes)
    with gpu():
        finetune(folder, "gpu", teacher, **changes)
    assert_same_curves(folder, "gpu", "cpu")


def test_a_dag_trains_and_validates_as_on_the_cpu(folder, gpu):
    keys = {"model": SHAPE | {"type": "dag"}, "decoder": "attention", "dropout": 0, "updates": 3}
    keys |= {"glancing": 1e-6}  # Its pass runs, but reveals nothing, which would be random.
    run_training(folder, "cpu", **keys)
    with gpu():
        run_training(folder, **keys)
    assert_same_curves(folder, "model", "cpu")


def test_a_dags_loss_never_waits_for_the_gpu(monkeypatch):
    sides = (PaddedBatch.from_ids([[9] * length + [0], [8, 7, 0]], CPU) for length in (5, 7))
    with stand_in(monkeypatch) as device:
        model = build_model(random_dag().architecture).to(stand_in_gpu.DEVICE)
        batch = Batch(*sides, glancing=0.5).map_tensors(lambda x: x.to(stand_in_gpu.DEVICE))
        device.syncs.clear()
        DagLoss(model)(batch).backward()
        assert not device.syncs


def test_the_range_test_matches_the_cpu(folder, gpu, monkeypatch):
    monkeypatch.setattr(lr_finder, "LEARNING_RATES", [1e-4, 1e-3, 1e-2])
    keys = {"learning_rate": "auto", "updates": 1, "dropout": 0}
    run_training(folder, "cpu", **keys)
    with gpu():
        run_training(folder, "gpu", **keys)
    cpu, device = (read_json(folder / f"{name}.metrics/range_test.json") for name in ("cpu", "gpu"))
    assert device["losses"] == pytest.approx(cpu["losses"], rel=0.02)


@pytest.mark.parametrize("binarized", [False, True])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_teachers_greedy_and_beam_search_match_the_cpu(tmp_path, gpu, decoder, binarized):
    model = random_model(decoder, favour={"</s>": 2.5})
    model = replace(model, shortlist=random_shortlist())
    (model.binarized() if binarized else model).save(tmp_path / "teacher")
    lines = [line.split()[-1] for line in sentences(8)]
    reference = Translator(tmp_path / "teacher", engine="torch")
    with gpu():
        teacher = HalfpintModel(ModelFile.load(tmp_path / "teacher"), "auto", 1, gpu=True)
        n_best_lists = {beam: teacher.n_best(lines, beam) for beam in (1, 3)}
    for beam, n_best in n_best_lists.items():
        expected = reference.translate(lines, beam=beam)
        # A random model has near ties, which TF32 may break the other way.
        assert sum(best == line for (best, *_), line in zip(n_best, expected, strict=True)) >= 6


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_a_huggingface_teacher_is_finetuned_and_translates(tmp_path, folder, gpu, capsys, family):
    training = {"updates": 4, "batch_tokens": 400, "learning_rate": 0.02}
    name = str(pretrained.save(family, tmp_path / family))
    teacher = {"kind": "huggingface", "name": name, "train": training}
    kind = teacher_kind(
        TeacherSettings(languages={"source": "en", "target": "de"}, teacher=teacher)
    )
    with gpu():
        kind.prepare(folder, threads=1).save(folder, "teacher")
        (n_best,) = kind.load(folder, 1, gpu=True).n_best(["A dog."], 2)
    before, after = map(float, re.findall(r"BLEU \S+  loss (\S+)", capsys.readouterr().err))
    assert after < before
    assert len(n_best) == 2


@pytest.mark.parametrize("changes", [{"guided_alignment": 0.1}, {"bits": 4, "word_level": 0.5}])
def test_an_update_waits_for_the_gpu_once(folder, monkeypatch, changes):
    run_training(folder)
    run_update, syncs = Trainer._run_update, []

    def counted(*arguments):
        before = len(device.syncs)
        run_update(*arguments)
        syncs.append(device.syncs[before:])

    monkeypatch.setattr(Trainer, "_run_update", counted)
    schedule = {"finetune": {"updates": 10, "micro_batch_tokens": 100, "dropout": 0.1}}
    with stand_in(monkeypatch) as device:
        finetune(folder, "gpu", folder / "model" if changes else None, **changes | schedule)
    del syncs[9], syncs[3]  # These updates also save a checkpoint, and the last one validates.
    assert list(map(len, syncs)) == [1] * 8, syncs


@pytest.mark.parametrize("family", ["marian", "nllb", "mbart", "t5"])
def test_a_huggingface_loss_never_waits_for_the_gpu_and_is_the_cpus(tmp_path, monkeypatch, family):
    config = HuggingFaceTeacher(
        kind="huggingface", name=str(pretrained.save(family, tmp_path / "m"))
    )
    model = PretrainedModel(config, Languages(source="en", target="de"), config.name, None).eval()
    batch = Batch(*(PaddedBatch.from_ids([[9] * length, [8, 7, 2]], CPU) for length in (5, 7)))
    expected = summed_loss(model, 0.1, batch).item()
    with stand_in(monkeypatch) as device:
        model.to(stand_in_gpu.DEVICE)
        batch = batch.map_tensors(lambda tensor: tensor.to(stand_in_gpu.DEVICE))
        device.syncs.clear()
        (loss := summed_loss(model, 0.1, batch)).backward()
        assert not device.syncs
        assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_the_ssru_launches_few_kernels_for_a_long_sentence(monkeypatch):
    with stand_in(monkeypatch) as device:
        layer = SSRU(8, 0).to(stand_in_gpu.DEVICE)
        output, _ = layer.advance(torch.ones(2, 1000, 8, device=stand_in_gpu.DEVICE), ())
        output.sum().backward()
    assert len(device.operations) < 200


def test_the_stand_in_refuses_mixed_devices_and_counts_syncs():
    with stand_in_gpu.StandInGpu() as device:
        x = torch.ones(3, device=stand_in_gpu.DEVICE)
        for mixed in (lambda: x + torch.ones(3), lambda: torch.stack([x.sum(), torch.tensor(1.0)])):
            with pytest.raises(RuntimeError, match="same device"):
                mixed()
        assert not device.syncs
        assert (x.sum().item(), x.tolist(), len(x[x > 0]), len(x.nonzero())) == (3, [1] * 3, 3, 3)
        assert len(device.syncs) == 4


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["tiny", "base"])
def test_a_preset_learns_in_bf16_and_its_speed_is_printed(folder, monkeypatch, capsys, preset):
    vocabulary = Vocabulary((folder / layout.VOCABULARY).read_bytes())
    encoded = [list(map(vocabulary.encode, pair)) for pair in pairs(310)]
    write_encoded(folder / layout.ENCODED, iter(encoded * 200))
    monkeypatch.setenv("HALFPINT_DEVICE", "cuda")
    decoder = "ssru" if preset == "tiny" else "attention"
    keys = {"updates": 60, "batch_tokens": 32_000, "precision": "auto", "checkpoint_every": 60}
    run_training(folder, model={"preset": preset}, decoder=decoder, validate_every=60, **keys)
    losses, speeds = (read_curve(folder, "model", key) for key in ("loss", "tokens_per_second"))
    assert losses[60] < 0.8 * losses[1]
    with capsys.disabled():
        speed = sorted(speeds.values())[len(speeds) // 2]
        print(f"\n{preset}, {len(vocabulary)} pieces: {speed:,.0f} target tokens/s")
