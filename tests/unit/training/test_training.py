import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from halfpint import HalfpintError, Translator
from halfpint.config import defaults
from halfpint.config.training import Training, TrainSettings
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.models.layers import Dropout
from halfpint.models.quantization import build_inference_model, make_quantization_aware
from halfpint.models.transformer import PaddedBatch, Transformer
from halfpint.training import devices, state
from halfpint.training.batching import Batch, Batches
from halfpint.training.checkpoints import Checkpoints
from halfpint.training.losses import CrossEntropy, WordLevel
from halfpint.training.optimizers import Muon, build_optimizers, learning_rate
from halfpint.training.run import train
from halfpint.training.validation import Validator
from halfpint.utils.files import read_tsv
from helpers import DECODERS, FIXTURES, random_ids, random_model
from trainings import run, validations

CPU = torch.device("cpu")


def recipe(**keys):
    return defaults.training_recipe(Training(**keys), 128, 10_000)


def model_and_batch(decoder):
    stored = random_model(decoder)
    model = Transformer(stored.architecture)
    model.import_tensors(stored.tensors)
    return model, Batch(
        PaddedBatch.of(random_ids(40, 1), CPU),
        PaddedBatch.of(random_ids(40, 2), CPU),
        np.arange(40),
    )


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("decoder", DECODERS)
def test_gradients_reach_every_weight_and_bias_through_the_rounding(decoder, bf16):
    model, batch = model_and_batch(decoder)
    CrossEntropy(model, 0.1)(batch).backward()
    plain = {name: parameter.grad for name, parameter in model.named_parameters()}
    model.zero_grad()
    make_quantization_aware(model, random_model())
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        loss = CrossEntropy(model, 0.1)(batch)
    loss.backward()

    assert plain.keys() == model.architecture.shapes().keys()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name
        if not name.endswith("key.bias"):  # Softmax ignores a shift, so this one is zero.
            assert (
                functional.cosine_similarity(parameter.grad.flatten(), plain[name].flatten(), 0)
                > 0.95
            ), name


def test_the_finetune_computes_what_the_int8_engine_will(tmp_path):
    model, batch = model_and_batch("ssru")
    make_quantization_aware(model, random_model())
    logits = model.embedding(model(batch.source, batch.target)).log_softmax(1)
    trained = logits.gather(1, batch.target.ids[batch.target.mask][:, None])[:, 0].detach().numpy()
    random_model().binarized().save(tmp_path / "model")
    deployed = (
        Translator(tmp_path / "model")
        .engine()
        .log_probabilities(random_ids(40, 1), random_ids(40, 2), batch_size=8)
    )
    assert np.median(np.abs(np.concatenate(deployed) - trained)) < 1e-4


def test_the_chunked_loss_is_pytorchs_smoothed_cross_entropy():
    model, batch = model_and_batch("ssru")
    logits, targets = (
        model.embedding(model(batch.source, batch.target)),
        batch.target.ids[batch.target.mask],
    )
    expected = functional.cross_entropy(logits, targets, label_smoothing=0.2)
    found = CrossEntropy(model, 0.2)(batch) / len(targets)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (found, expected))
    )


def test_the_word_level_loss_blends_in_the_teacher_except_on_augmented_pairs():
    model, batch = model_and_batch("ssru")
    teacher, varied = (
        build_inference_model(random_model("attention", width=16), "fp32"),
        np.arange(40) % 3 == 0,
    )
    logits, taught = (own.embedding(own(batch.source, batch.target)) for own in (model, teacher))
    mask = batch.target.mask
    weights = 0.4 * torch.tensor(~varied).repeat_interleave(mask.sum(dim=1))
    hard = functional.cross_entropy(
        logits, batch.target.ids[mask], label_smoothing=0.2, reduction="none"
    )
    soft = functional.cross_entropy(logits, taught.softmax(dim=1), reduction="none")
    expected = hard.lerp(soft, weights).mean()
    objective = CrossEntropy(model, 0.2, WordLevel(teacher, 0.4, varied))
    found = objective(batch) / len(logits)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (found, expected))
    )
    with torch.autocast("cpu", torch.bfloat16):
        assert objective(batch).item() / len(logits) == pytest.approx(expected.item(), rel=0.02)


def test_a_word_level_teacher_with_another_vocabulary_is_refused(folder):
    random_model().save(folder / "teacher")
    settings = TrainSettings(languages={"source": "en", "target": "de"}, word_level=0.5)
    files = {name: folder / name for name in ("teacher", "checkpoint", "output")}
    with pytest.raises(HalfpintError, match="another vocabulary"):
        train(settings, folder=folder, start=None, threads=1, **files)


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = Dropout(rate), torch.ones(3, 333, 301)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)
    assert dropout.eval()(ones).equal(ones)


def test_an_8_bit_start_is_trained_from_the_floats_that_it_stands_for():
    binarized = random_model().binarized()
    np.testing.assert_equal(
        binarized.as_fp32().binarized().tensors["embedding.weight"],
        binarized.tensors["embedding.weight"],
    )
    for name, tensor in binarized.as_fp32().tensors.items():
        np.testing.assert_allclose(tensor, random_model().tensors[name], atol=0.005)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_is_pytorchs_but_for_its_precision(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    optimizers = [
        Muon([ours], 0.1),
        torch.optim.Muon([theirs], 0.1, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - 1).norm()


def test_the_rate_warms_up_holds_and_decays():
    schedule = recipe(updates=100, warmup_updates=10, learning_rate=1)
    rates = [learning_rate(schedule, update) for update in (1, 10, 41, 71, 100)]
    assert rates == pytest.approx([0.1, 1, 1, 0.5, 1 / 60])


def test_an_epoch_holds_every_pair_once_within_the_budget(prepared):
    corpus = EncodedCorpus.open(prepared / layout.ENCODED)
    batches = Batches(corpus, recipe(batch_tokens=200), seed=1)
    updates = range(1, int(batches.updates_per_epoch) + 1)
    seen = np.concatenate([group for update in updates for group in batches.pairs(update)])
    assert sorted(seen) == list(range(len(corpus)))
    assert max(map(batches.target_tokens, updates)) <= 200

    late = Batches(corpus, recipe(batch_tokens=200), seed=1).pairs(1000)
    np.testing.assert_equal(late, batches.pairs(1000))
    assert not np.array_equal(late, Batches(corpus, recipe(batch_tokens=200), seed=2).pairs(1000))


def test_accumulating_micro_batches_gives_the_same_gradient(folder):
    def first_moment(name, **keys):
        run(folder, name, updates=1, dropout=0, optimizer="adamw", **keys)
        _, tensors = state.FORMAT.read(folder / f"{name}.ckpt")
        return np.concatenate(
            [tensors[key].ravel() for key in sorted(tensors) if key.endswith("exp_avg")]
        )

    np.testing.assert_allclose(
        first_moment("split", micro_batch_tokens=70), first_moment("whole"), atol=1e-6
    )


def test_a_budget_below_the_longest_sentence_is_refused_and_overlong_pairs_are_left_out(prepared):
    corpus = EncodedCorpus.open(prepared / layout.ENCODED)
    with pytest.raises(HalfpintError, match="batch_tokens is 12, but it counts tokens"):
        Batches(corpus, replace(recipe(), batch_tokens=12), seed=1)
    assert (
        0
        < Batches(corpus, replace(recipe(max_sentence_tokens=12), batch_tokens=12), seed=1).too_long
        < len(corpus)
    )


@pytest.mark.parametrize(("decoder", "optimizer"), [("ssru", "adamw"), ("attention", "muon")])
def test_training_learns_and_keeps_the_best_checkpoint(folder, capsys, decoder, optimizer):
    model = run(
        folder,
        decoder=decoder,
        optimizer=optimizer,
        updates=90,
        validate_every=30,
        learning_rate=0.01,
    )
    log = capsys.readouterr().err
    scores = validations(log)
    assert re.search(r"update 90/90  loss \S+  \S+ tokens/s  0:00:00 left", log)
    assert model.selected_update == max(scores, key=scores.get)
    assert -scores[90][1] < 0.6 * np.log(model.architecture.vocab_size)


def test_a_short_run_with_a_huge_validation_line_validates_its_last_update(folder, capsys):
    with (folder / layout.VALID_PAIRS).open("a") as valid:
        valid.write(f"{'dog ' * 2000}\t{'Hund ' * 2000}\n")
    assert run(folder, updates=5, validate_every=100).selected_update == 5
    assert list(validations(capsys.readouterr().err)) == [5]


def test_the_finetune_trains_biases_and_publishes_the_weights_that_it_validated(folder, capsys):
    student = run(folder)
    tuned = run(
        folder, "tuned", finetune={"updates": 20, "validate_every": 10, "learning_rate": 0.005}
    )
    scores = validations(capsys.readouterr().err)
    assert (tuned.kind, tuned.finetuned) == ("qat8", True)
    assert tuned.selected_update > 0
    for name, tensor in tuned.tensors.items():
        assert name.endswith("key.bias") or not np.array_equal(tensor, student.tensors[name]), name

    validator = Validator(
        list(read_tsv(folder / layout.VALID_PAIRS)), lambda _: tuned.binarized(), "int8", CPU
    )
    assert -validator({}).loss == pytest.approx(scores[tuned.selected_update][1], abs=1e-4)


@pytest.mark.parametrize("finetune", [{"updates": 0}, {"updates": 3, "learning_rate": 10}])
def test_the_finetune_keeps_update_0_if_nothing_beats_it(folder, finetune):
    student = run(folder, updates=150, learning_rate=0.01)
    tuned = run(folder, "tuned", finetune=finetune)
    assert tuned.selected_update == 0
    np.testing.assert_equal(tuned.tensors, student.tensors)


def test_a_format_1_checkpoint_still_resumes():
    stored = ModelFile.load(FIXTURES / "format-1/model.fp32.safetensors")
    model = Transformer(stored.architecture)
    training = state.TrainingState(model, build_optimizers(model, recipe()))
    Checkpoints(FIXTURES / "format-1/checkpoint.safetensors", training, recipe()).resume()
    assert training.update == training.best.update == stored.selected_update
    np.testing.assert_equal(training.best.tensors, stored.tensors)
    np.testing.assert_equal(model.export_tensors(), stored.tensors)
    assert sum(len(optimizer.state) for optimizer in training.optimizers) == len(stored.tensors)


@pytest.mark.parametrize("has_bf16", [False, True])
def test_autocast_follows_the_hardware(monkeypatch, has_bf16):
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: has_bf16)
    assert devices.uses_bf16(CPU, "auto") == has_bf16
    assert devices.uses_bf16(CPU, "bf16") == has_bf16
    assert not devices.uses_bf16(CPU, "fp32")


def test_training_under_autocast_keeps_fp32_weights(folder, monkeypatch, capsys):
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: True)
    assert run(folder, precision="bf16").tensors["embedding.weight"].dtype == np.float32
    assert "in bf16 autocast" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setenv("HALFPINT_DEVICE", "cuda")
    with pytest.raises(HalfpintError, match="HALFPINT_DEVICE=cpu"):
        devices.choose_device()
