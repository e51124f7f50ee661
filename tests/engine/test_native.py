"""Compare the native engine with the PyTorch one, on every real and emulated kernel."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import builds
from halfpint import HalfpintError
from halfpint.formats.vocabulary import UNKNOWN
from halfpint.inference import native
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from helpers import (
    DECODERS,
    DTYPES,
    random_ids,
    random_model,
    random_shortlist,
    sparser,
    vocabulary,
)

REAL_MODULE = native.load_extension()  # A failed build fails these tests: they are never skipped.
EMULATED_KERNELS = ["avx512-bf16", "avx512-vnni", "avx512-bw", "avx2"]
SHAPES = {
    "even": {"width": 64, "heads": 2, "feed_forward": 128},
    "odd": {"width": 22, "heads": 2, "feed_forward": 37},
}


@pytest.fixture(scope="session")
def simde_module():
    return builds.build_extension(simde=True)


@pytest.fixture(params=[*REAL_MODULE.kernels(), *(f"simde:{name}" for name in EMULATED_KERNELS)])
def kernel(request, monkeypatch):
    """Force each kernel in turn: this CPU's real ones, then every x86 kernel through SIMDe."""
    name = request.param.removeprefix("simde:")
    if name != request.param:
        module = request.getfixturevalue("simde_module")
        monkeypatch.setattr(native, "load_extension", lambda: module)
    monkeypatch.setenv("HALFPINT_KERNEL", name)
    return name


def random_log_probs(engine, count=13, longest=20):
    """Return the token log-probabilities of `count` random sentence pairs, as one array."""
    sources, targets = random_ids(count, 1, longest), random_ids(count, 2, longest)
    return np.concatenate(engine.log_probabilities(sources, targets, batch_size=count))


def portable_engine(model, monkeypatch):
    monkeypatch.setattr(native, "load_extension", lambda: REAL_MODULE)
    monkeypatch.setenv("HALFPINT_KERNEL", "portable")
    return NativeEngine(model, "int8", 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("binarized", [False, True])
@pytest.mark.parametrize(("decoder", "shape"), [("ssru", "even"), ("attention", "odd")])
def test_log_probabilities_match_the_reference(kernel, decoder, shape, binarized, dtype):
    model = random_model(decoder, **SHAPES[shape])
    model = model.binarized() if binarized else model
    engine = NativeEngine(model, dtype, 1)
    assert engine.kernel == kernel
    assert engine.emulates_bf16 == (dtype == "bf16" and kernel != "avx512-bf16")
    errors = np.abs(
        random_log_probs(engine, 25, 8) - random_log_probs(TorchEngine(model, dtype, 1), 25, 8)
    )
    # A last-bit difference can change how an input is quantized, so a few sentences differ more.
    assert errors.max() < (1e-4 if dtype == "fp32" else 0.1)
    assert np.median(errors) < 1e-5


@pytest.mark.parametrize("decoder", DECODERS)
def test_long_sentences_match_the_reference(decoder):
    model = random_model(decoder)
    actual, expected = (
        random_log_probs(engine(model, "fp32", 1), 4, 600) for engine in (NativeEngine, TorchEngine)
    )
    assert np.abs(actual - expected).max() < 1e-4


@pytest.mark.parametrize(("heads", "head_width"), [(1, 64), (3, 2), (5, 44), (8, 32)])
def test_any_number_and_width_of_heads_matches_the_reference(heads, head_width):
    model = random_model("attention", width=heads * head_width, heads=heads)
    actual, expected = (
        random_log_probs(engine(model, "fp32", 1)) for engine in (NativeEngine, TorchEngine)
    )
    assert np.abs(actual - expected).max() < 1e-4


def test_swish_matches_the_reference(kernel):
    model = random_model(**SHAPES["odd"], activation="swish")
    actual = random_log_probs(NativeEngine(model, "fp32", 1))
    assert np.abs(actual - random_log_probs(TorchEngine(model, "fp32", 1))).max() < 1e-4
    assert (
        np.abs(
            actual - random_log_probs(NativeEngine(random_model(**SHAPES["odd"]), "fp32", 1))
        ).max()
        > 0.1
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_shortlist_that_allows_everything_changes_no_bit(kernel, dtype):
    model = random_model(**SHAPES["odd"])
    shortlisted = replace(model, shortlist=random_shortlist(first=model.architecture.vocab_size))
    actual, expected = (
        NativeEngine(variant, dtype, 1).translate(
            random_ids(3, 0, 5), batch_size=3, beam=1, scores=True
        )
        for variant in (shortlisted, model)
    )
    assert actual == expected


@pytest.mark.parametrize("pair", [(127, 2), (2, 127), (65, 64), (127, 3)], ids=str)
def test_weights_with_small_pair_sums_saturate_for_no_input(kernel, pair, monkeypatch):
    model = replace(random_model(width=64), scales="tensor").binarized()
    model.tensors["embedding.weight"][::2] = np.tile(pair, 32)
    larger, smaller = np.arange(127, 63, -4), np.array([1, 3, 4, 5, *range(18, 136, 10)])
    inputs = np.stack([larger, np.minimum(smaller, larger)], axis=1)
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = np.r_[inputs, -inputs[:, ::-1]].flat
    actual = random_log_probs(NativeEngine(model, "int8", 1), count=2)
    assert actual.tolist() == random_log_probs(portable_engine(model, monkeypatch), 2).tolist()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scales", ["row", "tensor"])
def test_int8_gives_the_same_bits_on_every_kernel(kernel, shape, scales, monkeypatch):
    model = replace(random_model(**SHAPES[shape]), scales=scales)
    actual = random_log_probs(NativeEngine(model, "int8", 1))
    assert actual.tolist() == random_log_probs(portable_engine(model, monkeypatch)).tolist()


@pytest.mark.parametrize(("heads", "head_width"), [(4, 32), (3, 32), (1, 96)])
def test_attention_in_blocks_gives_the_bits_of_one_query_at_a_time(
    kernel, heads, head_width, monkeypatch
):
    model = random_model("attention", width=heads * head_width, heads=heads)
    sources = [[*range(2, 1 + length), 0] for length in (1, 3, 4, 7, 8, 9, 16, 17, 24, 41)]

    def search():
        engine = NativeEngine(model, "int8", 1)
        n_bests = engine.n_best(sources[:2], batch_size=4, beam=9)  # A beam shares its source.
        return n_bests, engine.log_probabilities(sources, sources, batch_size=4)

    in_blocks = search()
    monkeypatch.setenv("HALFPINT_KERNEL", "portable")
    assert in_blocks == search()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bias_shift", [0, 1.5])
def test_packed_4_bit_weights_give_the_bits_of_their_expansion(kernel, shape, bias_shift):
    model = sparser(random_model(**SHAPES[shape]), bias_shift).binarized(4)
    packed, expanded = (NativeEngine(file, "int8", 1) for file in (model, model.as_int8()))
    assert random_log_probs(packed).tolist() == random_log_probs(expanded).tolist()


def test_packed_4_bit_sums_do_not_overflow(kernel):
    model, signs = random_model(width=64), np.resize([1, -1], len(vocabulary()))
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = 1
    model.tensors["embedding.weight"][:] = signs[:, None] / 64
    model.tensors["embedding.bias"][:] = 0
    engine = NativeEngine(model.binarized(4), "int8", 1)
    (actual,) = engine.log_probabilities([[0]], [[2, 3]], batch_size=1)
    assert actual == pytest.approx(signs[2:4] - np.log(np.exp(signs).sum()), abs=1e-4)


@pytest.mark.parametrize("kind", ["row", "tensor", "qat4"])
def test_a_float_file_is_quantized_as_binarize_does_it(kind):
    model = random_model(**SHAPES["odd"])
    model = model.with_int4_grids() if kind == "qat4" else replace(model, scales=kind)
    actual, expected = (NativeEngine(file, "int8", 1) for file in (model, model.binarized()))
    assert random_log_probs(actual).tolist() == random_log_probs(expected).tolist()
    sources = [[UNKNOWN, 0]]  # One scale per tensor changes a weight of this piece.
    scores = [
        engine.log_probabilities(sources, sources, batch_size=1) for engine in (actual, expected)
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("shortlist", [None, random_shortlist()], ids=["all", "shortlist"])
def test_greedy_search_takes_the_same_tokens_without_scores(kernel, shortlist):
    model = replace(random_model(favour={"</s>": 2.5, "<unk>": 9}), shortlist=shortlist)
    engine, sources = NativeEngine(model, "int8", 1), random_ids(40, longest=5)
    fused, scored = (
        [ids for ids, _ in engine.translate(sources, batch_size=20, beam=1, scores=scores)]
        for scores in (False, True)
    )
    assert fused == scored


@pytest.mark.parametrize("dtype", DTYPES)
# These shifts put the sparsity around each kernel's threshold, and far past it.
@pytest.mark.parametrize("bias_shift", [0.55, 0.65, 1, 1.5, 99])
def test_the_sparse_gemm_changes_no_bit(kernel, dtype, bias_shift):
    model = sparser(random_model(width=22, feed_forward=150), bias_shift)
    engine, ids = NativeEngine(model, dtype, 1), random_ids(6, 1, 5)
    alone, together = (engine.log_probabilities(ids, ids, batch_size=size) for size in (1, 6))
    assert alone == together
    expected = TorchEngine(model, dtype, 1).log_probabilities(ids, ids, batch_size=6)
    assert np.median(np.abs(np.concatenate(alone) - np.concatenate(expected))) < 1e-5


@pytest.mark.parametrize("second_input", [127, 2, 1, 0, -127])
def test_int8_sums_do_not_saturate_at_127(kernel, second_input):
    # The last norm outputs its bias, so weights of ±127 meet pairs of ±(127, second_input).
    model, random = random_model(width=64), np.random.default_rng(0)
    signs = np.repeat(random.choice([-1, 1], 16), 4)
    inputs = signs * np.tile([1, second_input / 127], 32)
    weights = np.repeat(random.choice([-1, 1], (model.architecture.vocab_size, 16)), 4, axis=1)
    weights[:2] = signs, -signs
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = inputs
    model.tensors["embedding.weight"][:] = weights / 16
    model.tensors["embedding.bias"][:] = 0
    logits = weights @ inputs / 16
    engine = NativeEngine(model, "int8", 1)
    (actual,) = engine.log_probabilities([[0]], [list(range(len(weights)))], batch_size=1)
    assert actual == pytest.approx(logits - np.log(np.exp(logits).sum()), abs=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_batch_order_and_threads_change_nothing(kernel, decoder, dtype):
    model = random_model(decoder, favour={"</s>": 2.5}, **SHAPES["odd"])
    sources = random_ids(30, longest=8)
    alone = NativeEngine(model, dtype, 1).translate(sources, batch_size=1, beam=1, scores=True)
    order = Random(0).sample(range(30), 30)
    for threads, batch_size in [(1, 30), (3, 7)]:
        engine = NativeEngine(model, dtype, threads)
        actual = engine.translate(
            [sources[i] for i in order], batch_size=batch_size, beam=1, scores=True
        )
        assert actual == [alone[i] for i in order]


@pytest.mark.parametrize("decoder", DECODERS)
def test_greedy_search_matches_the_reference(decoder):
    model, sources = random_model(decoder, favour={"</s>": 2.5}), random_ids(40, longest=8)
    actual, expected = (
        engine(model, "fp32", 1).translate(sources, batch_size=16, beam=1, scores=True)
        for engine in (NativeEngine, TorchEngine)
    )
    same = [(a.score, b.score) for a, b in zip(actual, expected, strict=True) if a.ids == b.ids]
    assert len(same) >= 39
    assert all(a == pytest.approx(b, abs=1e-4) for a, b in same)


@pytest.mark.parametrize("beam", [1, 4, 9])
@pytest.mark.parametrize("decoder", DECODERS)
def test_n_best_lists_match_the_reference(decoder, beam):
    model, sources = random_model(decoder, favour={"</s>": 2.5}), random_ids(30, longest=8)
    actual, expected = (
        engine(model, "fp32", 1).n_best(sources, batch_size=16, beam=beam)
        for engine in (NativeEngine, TorchEngine)
    )
    assert {len(n_best) for n_best in actual} == {beam}
    scored = [
        [{tuple(ids): score for ids, score in n_best} for n_best in lists]
        for lists in (actual, expected)
    ]
    assert sum(a == pytest.approx(b, abs=1e-4) for a, b in zip(*scored, strict=True)) >= 28


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_batch_order_and_threads_change_no_n_best_list(decoder, dtype):
    model = random_model(decoder, favour={"</s>": 2.5}, **SHAPES["odd"])
    sources = random_ids(20, longest=8)
    alone = NativeEngine(model, dtype, 1).n_best(sources, batch_size=1, beam=4)
    assert NativeEngine(model, dtype, 3).n_best(sources[::-1], batch_size=7, beam=4) == alone[::-1]


def test_a_beam_wider_than_the_vocabulary_holds_only_possible_translations():
    engine = NativeEngine(random_model(), "fp32", 1)
    (actual,) = engine.n_best([[0]], batch_size=1, beam=500)
    assert len({tuple(ids) for ids, _ in actual}) == 500
    assert all(ids and 1 not in ids and np.isfinite(score) for ids, score in actual)


@pytest.mark.parametrize("engine", [NativeEngine, TorchEngine])
@pytest.mark.parametrize("dtype", DTYPES)
def test_an_all_zero_model_gives_no_nan_and_ties_go_to_the_lowest_id(engine, dtype):
    model = random_model()
    for tensor in model.tensors.values():
        tensor.fill(0)
    ((ids, score),) = engine(model.binarized(), dtype, 1).translate(
        [[5, 0]], batch_size=1, beam=1, scores=True
    )
    assert ids == [2]  # EOS is forbidden at the first step, and <unk> always.
    assert score == pytest.approx(-np.log(model.architecture.vocab_size))


@pytest.mark.parametrize("ids", [[], [-1, 0], [10**6, 0]])
def test_bad_ids_are_refused(ids):
    engine = NativeEngine(random_model(), "int8", 1)
    with pytest.raises(ValueError, match=r"no ids|outside the vocabulary"):
        engine.translate([ids], batch_size=1, beam=1, scores=False)
    with pytest.raises(ValueError, match=r"no ids|outside the vocabulary"):
        engine.log_probabilities([[0]], [ids], batch_size=1)


def test_a_family_name_picks_its_best_kernel_and_a_missing_one_is_an_error(
    simde_module, monkeypatch
):
    monkeypatch.setattr(native, "load_extension", lambda: simde_module)
    monkeypatch.setenv("HALFPINT_KERNEL", "avx512")
    assert native.choose_kernel() == "avx512-bf16"
    monkeypatch.setenv("HALFPINT_KERNEL", "neon")
    with pytest.raises(HalfpintError, match=r"HALFPINT_KERNEL=neon.*portable"):
        native.choose_kernel()


def ensemble_members():
    favour = {"</s>": 2.5}
    first = random_model("ssru", favour=favour, **SHAPES["odd"])
    shortlisted = replace(first, shortlist=random_shortlist())  # An ensemble ignores it.
    return shortlisted, [random_model("attention", favour=favour, **SHAPES["even"])]


@pytest.mark.parametrize("engine", [NativeEngine, TorchEngine])
def test_an_ensemble_scores_by_the_normalized_geometric_mean_of_its_members(engine):
    model, others = ensemble_members()
    targets = [[token] for token in range(model.architecture.vocab_size)]

    def first_token_log_probs(model, others=()):
        scorer = engine(model, "fp32", 1, others=others)
        return np.ravel(scorer.log_probabilities([[5, 0]] * len(targets), targets, batch_size=99))

    mean = np.mean([first_token_log_probs(member) for member in (model, model, *others)], axis=0)
    expected = mean - np.logaddexp.reduce(mean)
    assert first_token_log_probs(model, [model, *others]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("beam", [1, 4])
def test_both_engines_find_an_ensembles_translations_and_not_its_first_members(beam):
    (model, others), sources = ensemble_members(), random_ids(30, longest=6)
    engines = [engine(model, "fp32", 1, others=others) for engine in (NativeEngine, TorchEngine)]
    actual, expected, alone = (
        [ids for ids, _ in engine.translate(sources, batch_size=7, beam=beam, scores=False)]
        for engine in (*engines, NativeEngine(model, "fp32", 1))
    )
    assert sum(a == b for a, b in zip(actual, expected, strict=True)) >= 28
    assert sum(a == b for a, b in zip(actual, alone, strict=True)) <= 15
