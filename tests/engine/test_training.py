"""Hold the C++ training engine to PyTorch: its loss, every gradient, and the optimizers' steps."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from halfpint.data.dataset import Sentences
from halfpint.formats.vocabulary import EOS
from halfpint.models.layers import Dropout
from halfpint.models.quantization import build_inference_model, make_quantization_aware
from halfpint.models.transformer import build_model
from halfpint.training import dag_loss
from halfpint.training.batching import MicroBatch
from halfpint.training.kernels import supported_kernels
from halfpint.training.native import NativeBackend
from halfpint.training.optimizers import Optimizers
from halfpint.training.torch_backend import TorchBackend
from helpers import DECODERS, random_dag, random_model
from trainings import make_recipe

KERNELS = supported_kernels()
pytestmark = [
    pytest.mark.skipif(not KERNELS, reason="this CPU trains with PyTorch"),
    pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name),
]

SEED = 0xFFFFFFF0  # Adding a pair's number wraps around.
SHAPES = {
    "even": {"width": 64, "heads": 2, "feed_forward": 128},
    "odd": {"width": 54, "heads": 3, "feed_forward": 37},
    "narrow": {"width": 14, "heads": 14, "feed_forward": 5},
    "wide head": {"width": 82, "heads": 1, "feed_forward": 801},  # Its GEMMs take several passes.
    "wide": {"width": 210, "heads": 3, "feed_forward": 420},  # They take several slices.
}


def random_batch(model_file, first_pair=0, pairs=9, longest=37, teacher_weight=None):
    random = np.random.default_rng(first_pair)

    def side():
        lengths = random.permutation([1, longest, *random.integers(1, longest, pairs)][:pairs])
        ids = random.integers(model_file.architecture.vocab_size, size=lengths.sum())
        return Sentences(ids, lengths)

    source, target, numbers = side(), side(), np.arange(first_pair, first_pair + pairs)
    weights = (teacher_weight * (numbers % 3 > 0)).repeat(target.lengths) if teacher_weight else []
    return MicroBatch(source, target, numbers, np.array(weights, dtype=np.float32))


class Trainee:
    """A model with its optimizers, on the C++ backend, or with no kernel on PyTorch's."""

    def __init__(self, model_file, kernel, teacher=None, threads=1, **keys):
        recipe = make_recipe(**{"dropout": 0, "max_sentence_tokens": 900} | keys)
        self.model = build_model(model_file.architecture, recipe.dropout)
        self.model.import_tensors(model_file.tensors)
        if model_file.kind != "fp32":
            make_quantization_aware(self.model, model_file)
        self.optimizers = Optimizers.for_transformer(self.model, recipe)
        if kernel:
            arguments = self.model, model_file, teacher, self.optimizers, recipe
            self.backend = NativeBackend(*arguments, kernel=kernel, threads=threads)
        else:
            frozen = teacher and build_inference_model(teacher, "fp32")
            loss = model_file.architecture.family.load("loss").for_recipe(
                self.model, recipe, frozen
            )
            self.backend = TorchBackend(self.model, loss, self.optimizers, "fp32")

    def loss(self, *replicas):
        """Compute the gradient of lists of micro-batches, and return their loss."""
        prepared = [[self.backend.collate(batch, SEED) for batch in part] for part in replicas]
        return self.backend.forward_backward(prepared, 100, SEED).item()


def assert_same_gradients(actual, expected, tolerance):
    largest = max(p.grad.norm() for p in expected.model.parameters())
    for name, reference in expected.model.named_parameters():
        error = (actual.model.get_parameter(name).grad - reference.grad).norm()
        # Some are zero but for rounding, as a key's bias is.
        assert error <= tolerance * max(reference.grad.norm(), largest / 100), name
    norms = (trainee.backend.gradient_norm().item() for trainee in (actual, expected))
    assert next(norms) == pytest.approx(next(norms), rel=tolerance)


def assert_matches_pytorch(kernel, model_file, batches, tolerance=0.0, **keys):
    actual, expected = (Trainee(model_file, backend, **keys) for backend in (kernel, None))
    arch = model_file.architecture
    # Rounding can move a ReLU's input across zero, which changes that unit's whole gradient.
    has_relu = arch.activation == "relu" or arch.decoder == "ssru"
    tolerance = max(tolerance, (0.25 if has_relu else 0.03) if kernel.bf16 else 1e-3)
    assert actual.loss(batches) == pytest.approx(expected.loss(batches), rel=tolerance / 50)
    assert_same_gradients(actual, expected, tolerance)


@pytest.mark.parametrize("activation", ["relu", "swish"])
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_loss_and_every_gradient_match(kernel, shape, decoder, activation):
    model_file = random_model(decoder, activation=activation, **SHAPES[shape])
    assert_matches_pytorch(kernel, model_file, [random_batch(model_file)])


@pytest.mark.parametrize(("pairs", "longest"), [(1, 2), (2, 16), (2, 17), (2, 850), (120, 15)])
def test_any_number_and_length_of_sentences_match(kernel, pairs, longest):
    model_file = random_model("attention", activation="swish", **SHAPES["odd"])
    batch = random_batch(model_file, pairs=pairs, longest=longest)
    assert_matches_pytorch(kernel, model_file, [batch], label_smoothing=0)


def test_word_level_distillation_matches(kernel):
    model_file, teacher = random_model(), random_model("attention", **SHAPES["odd"])
    batch = random_batch(model_file, teacher_weight=0.7)
    assert_matches_pytorch(kernel, model_file, [batch], teacher=teacher)


def with_random_links(batch):
    """Return the batch with groups of several tokens, of none in the source, and with no group."""
    random = np.random.default_rng(0)
    source_groups, target_groups = (random.integers(6, size=len(side.ids)) for side in batch[:2])
    return batch._replace(source_groups=source_groups, target_groups=target_groups)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("shape", ["even", "odd"])
def test_guided_alignment_matches(kernel, shape, decoder):
    model_file = random_model(decoder, activation="swish", **SHAPES[shape])
    batch = with_random_links(random_batch(model_file))
    assert_matches_pytorch(kernel, model_file, [batch], guided_alignment=2)
    guided, plain = (Trainee(model_file, kernel, guided_alignment=weight) for weight in (2, None))
    assert guided.loss([batch]) > 1.2 * plain.loss([batch])


def quantization_aware(model_file, scales):
    if scales == "int4":
        return model_file.with_int4_grids()
    return replace(model_file, kind="qat8", scales=scales)


@pytest.mark.parametrize("scales", ["row", "tensor", "int4"])
@pytest.mark.parametrize("shape", ["even", "odd"])
def test_fake_quantization_matches(kernel, shape, scales):
    model_file = quantization_aware(random_model(activation="swish", **SHAPES[shape]), scales)
    # A value at a tie may round the other way, and later layers amplify that.
    assert_matches_pytorch(kernel, model_file, [random_batch(model_file)], tolerance=0.05)


@pytest.mark.parametrize("scales", ["row", "tensor", "int4"])
def test_fake_quantization_gives_pytorchs_loss_and_not_the_unquantized_one(kernel, scales):
    """In most one-token pairs no value is near a tie, so the two agree far more closely."""
    if kernel.bf16:
        pytest.skip("bf16's rounding moves values across ties")
    plain = random_model(**SHAPES["odd"])
    model_file = quantization_aware(plain, scales)
    trainees = Trainee(model_file, kernel), Trainee(model_file, None), Trainee(plain, None)
    batches = [random_batch(plain, first_pair, pairs=1) for first_pair in range(15)]
    actual, expected, unquantized = (np.array([t.loss([b]) for b in batches]) for t in trainees)
    assert np.median(abs(actual - expected)) < 0.01 * np.median(abs(unquantized - expected))


def murmur_finalizer(x):
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


@pytest.mark.parametrize(("r_drop", "teacher_weight"), [(0, None), (5, None), (5, 0.7)])
@pytest.mark.parametrize("decoder", DECODERS)
def test_dropout_and_r_drop_match_given_the_same_masks(
    kernel, decoder, r_drop, teacher_weight, monkeypatch
):
    model_file, teacher = random_model(decoder, **SHAPES["odd"]), teacher_weight and random_model()
    batch = with_random_links(random_batch(model_file, 11, teacher_weight=teacher_weight))
    arch, calls, masks = model_file.architecture, count(), []

    def engines_dropout(dropout, x):
        if not dropout.p:  # It is the teacher's.
            return x
        # A pass calls it for the source's embedding, the encoder, the target's, and the decoder.
        twin, call = divmod(next(calls), 2 + 2 * arch.encoder_layers + 3 * arch.decoder_layers)
        is_source = call <= 2 * arch.encoder_layers
        site = (
            call + 1 if is_source and call else 1 if call == 2 * arch.encoder_layers + 1 else call
        )
        lengths = (batch.source if is_source else batch.target).lengths
        positions = np.arange(lengths.max(), dtype=np.uint32)
        keys = murmur_finalizer(batch.pairs.astype(np.uint32) + SEED)[:, None] + positions
        keys = murmur_finalizer(murmur_finalizer(keys) + site + 1000 * twin)[..., None]
        draws = murmur_finalizer(keys + np.arange(arch.width, dtype=np.uint32))
        kept = draws >= dropout.p * 2**32
        masks.append(kept.mean())
        kept = kept if x.ndim == 3 else kept[positions < lengths[:, None]]
        return x * torch.from_numpy(kept) / (1 - dropout.p)

    monkeypatch.setattr(Dropout, "forward", engines_dropout)
    keys = {"dropout": 0.3, "r_drop": r_drop, "guided_alignment": 0.5}
    assert_matches_pytorch(kernel, model_file, [batch], teacher=teacher, **keys)
    assert masks == pytest.approx([0.7] * len(masks), abs=0.02)


def dag_batch(model_file, glancing=0.0, **keys):
    """Return a random batch whose targets end in EOS. Some are empty, and some are too long."""
    batch = random_batch(model_file, **keys)
    ids, lengths = batch.target
    ids = ids.clip(min=2)
    ids[lengths.cumsum() - 1] = EOS
    return batch._replace(target=Sentences(ids, lengths), glancing=glancing)


@pytest.mark.parametrize("upsample", [1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_dags_loss_and_every_gradient_match(kernel, shape, upsample):
    model_file = random_dag(upsample, activation="swish", **SHAPES[shape])
    assert_matches_pytorch(kernel, model_file, [dag_batch(model_file)])


@pytest.mark.parametrize(("pairs", "longest"), [(2, 2), (3, 10), (3, 150), (120, 15)])
def test_a_dag_matches_for_any_number_and_length_of_sentences(kernel, pairs, longest):
    model_file = random_dag(2, activation="swish", **SHAPES["odd"])
    batches = [dag_batch(model_file, first_pair=n, pairs=pairs, longest=longest) for n in (0, 1)]
    assert_matches_pytorch(kernel, model_file, batches)


@pytest.mark.parametrize("scales", ["row", "int4"])
def test_a_dags_fake_quantization_matches(kernel, scales):
    model_file = quantization_aware(random_dag(activation="swish", **SHAPES["odd"]), scales)
    assert_matches_pytorch(kernel, model_file, [dag_batch(model_file)], tolerance=0.05)


def test_glancing_matches_given_the_same_draws(kernel, monkeypatch):
    if kernel.bf16:
        pytest.skip("bf16's rounding changes a random model's best path")
    model_file = random_dag(activation="swish", favour={"▁dog": 6}, **SHAPES["odd"])
    batch = dag_batch(model_file, glancing=0.5, longest=12)
    ids = batch.target.ids
    ids[::3] = np.where(ids[::3], model_file.vocabulary.encode("dog")[0], EOS)  # It predicts these.

    def engines_draws(target):
        positions = np.arange(target.ids.shape[1], dtype=np.uint32)
        keys = murmur_finalizer(batch.pairs.astype(np.uint32) + SEED)[:, None] + positions
        return torch.from_numpy(murmur_finalizer(murmur_finalizer(keys) + 2000).astype(float))

    monkeypatch.setattr(dag_loss, "glancing_draws", engines_draws)
    assert_matches_pytorch(kernel, model_file, [batch])
    trainee = Trainee(model_file, kernel)
    assert trainee.loss([batch]) != pytest.approx(trainee.loss([batch._replace(glancing=0)]))


def test_a_dag_that_is_sure_of_the_wrong_pieces_and_links_gives_no_nan(kernel):
    model_file = random_dag()
    for name in ("links.query.weight", "links.gate.weight", "embedding.bias"):
        model_file.tensors[name] *= 3_000
    for trainee in (Trainee(model_file, kernel), Trainee(model_file, None)):
        loss = trainee.loss([dag_batch(model_file, glancing=0.5)])
        assert np.isfinite(loss + trainee.backend.gradient_norm().item())


def test_a_dags_replicas_give_the_same_bits_on_any_threads(kernel):
    model_file, gradients = random_dag(**SHAPES["odd"]), set()
    batches = [dag_batch(model_file, 0.5, first_pair=10 * number) for number in range(4)]
    for threads in (1, 2, 3):
        trainee = Trainee(model_file, kernel, threads=threads, dropout=0.2)
        trainee.loss(batches[threads:], batches[:1])  # An earlier update leaves nothing behind.
        trainee.loss(batches[:2], batches[2:])
        gradients.add(trainee.backend.gradient.numpy().tobytes())
    assert len(gradients) == 1


def test_replicas_and_micro_batches_add_up_and_any_threads_give_the_same_bits(kernel):
    model_file = random_model(**SHAPES["odd"])
    batches = [random_batch(model_file, 10 * number) for number in range(5)]
    replicas = [batches[:2], [], batches[2:3], batches[3:]]
    whole = Trainee(model_file, kernel, dropout=0.2)
    loss, results = whole.loss(batches), set()
    for threads in (1, 2, 2, 7):
        trainee = Trainee(model_file, kernel, threads=threads, dropout=0.2)
        trainee.loss(*reversed(replicas))  # An earlier update leaves nothing behind.
        assert trainee.loss(*replicas) == pytest.approx(loss)
        assert_same_gradients(trainee, whole, 1e-4)
        trainee.backend.step(0.01, 0.5)
        results.add(b"".join(map(np.ndarray.tobytes, trainee.model.export_tensors().values())))
    assert len(results) == 1


def test_the_evaluation_loss_has_no_dropout_and_leaves_the_gradient(kernel):
    model_file = random_model()
    batches, losses = [random_batch(model_file, number) for number in range(3)], []
    for trainee in (
        Trainee(model_file, backend, dropout=0.5, r_drop=5) for backend in (kernel, None)
    ):
        losses.append(trainee.backend.summed_loss([trainee.backend.collate(b, 0) for b in batches]))
        assert not trainee.backend.gradient.any()
    assert losses[0].item() == pytest.approx(losses[1].item(), rel=2e-3 if kernel.bf16 else 1e-5)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_optimizers_steps_and_state_match(kernel, shape, optimizer):
    model_file = random_model(**SHAPES[shape])
    actual, expected = (Trainee(model_file, k, optimizer=optimizer) for k in (kernel, None))
    torch.manual_seed(0)
    for gradient_scale in (1, 0.3, 0.01):
        actual.backend.gradient.copy_(expected.backend.gradient.normal_())
        for trainee in (actual, expected):
            trainee.backend.step(0.01, gradient_scale)
    torch.testing.assert_close(actual.optimizers.named_state(), expected.optimizers.named_state())
    tolerance = 0.1 if kernel.bf16 and optimizer == "muon" else 1e-3
    weights = actual.model.export_tensors()
    for name, reference in expected.model.export_tensors().items():
        change = np.linalg.norm(reference - model_file.tensors[name])
        assert np.linalg.norm(weights[name] - reference) < tolerance * change, name


@pytest.mark.parametrize("kind", ["fp32", "qat8"])
def test_one_nan_weight_anywhere_shows_in_the_loss_or_the_gradient(kernel, kind):
    model_file = replace(random_model(), kind=kind)
    trainee, batch = Trainee(model_file, kernel), random_batch(model_file)
    for name, parameter in trainee.model.named_parameters():
        trainee.model.import_tensors(model_file.tensors)
        parameter.data.view(-1)[-1] = np.nan
        loss = trainee.loss([batch])
        assert not np.isfinite(loss + trainee.backend.gradient_norm().item()), name


def test_a_batch_that_the_model_cannot_take_is_refused(kernel):
    model_file = random_model()
    trainee, batch = Trainee(model_file, kernel, max_sentence_tokens=40), random_batch(model_file)
    ids, lengths = batch.target
    for message, bad_batch in {
        "outside the vocabulary": batch._replace(target=Sentences(ids + 65_000, lengths)),
        "do not match": batch._replace(source=Sentences(ids[1:], lengths)),
        "longer than": random_batch(model_file, longest=43),
    }.items():
        with pytest.raises(ValueError, match=message):
            trainee.loss([bad_batch])
    assert np.isfinite(trainee.loss([batch]))
