"""Compare the native engine's DAG with the PyTorch one, and hold it to the engine's promises."""

import signal
import threading
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import Translator
from halfpint.inference import native
from halfpint.inference.native import NativeDagEngine, NativeEngine
from halfpint.inference.torch_dag_engine import TorchDagEngine
from helpers import DTYPES, random_dag, random_ids, random_model, random_shortlist

ENGINES = NativeDagEngine, TorchDagEngine
WIDE = {"width": 256, "heads": 4, "feed_forward": 512}  # Threads share its longer sentences.


def sharp_dag(*arguments, **keys):
    """Return a random model whose links and pieces are far from uniform, as a trained one's are."""
    model = random_dag(*arguments, **keys)
    for name in ("links.query.weight", "embedding.weight"):
        model.tensors[name] *= 3
    return model


@given(
    heads=st.integers(1, 6),
    half_head_width=st.integers(2, 19),
    upsample=st.integers(1, 8),
    dtype=st.sampled_from(DTYPES),
    lengths=st.lists(st.integers(0, 40), min_size=1, max_size=4),
)
def test_log_probabilities_match_and_are_finite_for_a_target_of_any_length(
    heads, half_head_width, upsample, dtype, lengths
):
    model = random_dag(upsample, width=2 * half_head_width * heads, heads=heads)
    sources = [[*range(5, 5 + length), 0] for length in lengths]
    targets = random_ids(len(sources), longest=12)
    actual, expected = (
        np.concatenate(engine(model, dtype, 1).log_probabilities(sources, targets, batch_size=9))
        for engine in ENGINES
    )
    assert np.abs(actual - expected).max() < (1e-3 if dtype == "fp32" else 0.3)


@pytest.mark.parametrize("shortlist", [None, random_shortlist()], ids=["whole", "shortlist"])
@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("upsample", [1, 3, 8])
def test_lookahead_and_joint_viterbi_match_the_reference(upsample, beam, shortlist):
    model, sources = replace(sharp_dag(upsample), shortlist=shortlist), random_ids(100, longest=9)
    actual, expected = (
        engine(model, "fp32", 1).translate(sources, batch_size=16, beam=beam, scores=True)
        for engine in ENGINES
    )
    same = [(a.score, b.score) for a, b in zip(actual, expected, strict=True) if a.ids == b.ids]
    assert len(same) >= 99
    assert all(a == pytest.approx(b, abs=1e-4) for a, b in same)
    assert all(ids and min(ids) > 1 for ids, _ in actual)


def test_n_best_lists_match_the_reference_and_start_no_worse_than_lookahead():
    model, sources = sharp_dag(), random_ids(30, longest=9)
    actual, expected = (
        engine(model, "fp32", 1).n_best(sources, batch_size=16, beam=3) for engine in ENGINES
    )
    ids = [[[h.ids for h in n_best] for n_best in lists] for lists in (actual, expected)]
    assert sum(a == b for a, b in zip(*ids, strict=True)) >= 29
    greedy = NativeDagEngine(model, "fp32", 1).translate(sources, batch_size=9, beam=1, scores=True)
    assert all(n_best[0].score >= h.score - 1e-6 for n_best, h in zip(actual, greedy, strict=True))


@pytest.mark.parametrize("kernel", native.load_extension().kernels())
def test_int8_gives_the_same_bits_on_every_kernel(kernel, monkeypatch):
    results = []
    for name in (kernel, "portable"):
        monkeypatch.setenv("HALFPINT_KERNEL", name)
        engine = NativeDagEngine(sharp_dag(width=22, feed_forward=37), "int8", 1)
        results.append(engine.n_best(random_ids(8), batch_size=8, beam=2))
    assert results[0] == results[1]


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_batch_order_and_threads_change_nothing(dtype, beam):
    model = replace(sharp_dag(**WIDE), shortlist=random_shortlist())
    sources, order = random_ids(10, longest=30), Random(0).sample(range(10), 10)

    def translate(threads, batch_size, sources):
        engine = NativeDagEngine(model, dtype, threads)
        return engine.translate(sources, batch_size=batch_size, beam=beam, scores=True)

    expected = translate(1, 1, sources)
    for threads, batch_size in [(1, 10), (3, 4)]:
        actual = translate(threads, batch_size, [sources[i] for i in order])
        assert actual == [expected[i] for i in order]
    for threads in (2, 5):  # They share a sentence that comes alone.
        engine = NativeDagEngine(model, dtype, threads)
        alone = [engine.translate([ids], batch_size=1, beam=beam, scores=True) for ids in sources]
        assert [best for (best,) in alone] == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_the_threads_that_share_a_sentence(threads):
    decoder = NativeDagEngine(random_dag(8, **WIDE), "int8", threads).decoder(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    timer = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        decoder.greedy([[5] * 30] * 10**5, [9] * 10**5, False, lambda: None)
    timer.join()


@pytest.mark.parametrize("engine", ENGINES)
def test_an_all_zero_model_gives_no_nan_and_ties_go_to_the_lowest_id(engine):
    model = random_dag()
    for tensor in model.tensors.values():
        tensor.fill(0)
    ((ids, score),) = engine(model, "int8", 1).translate([[0]], batch_size=1, beam=1, scores=True)
    assert ids == [2]
    assert score == pytest.approx(-np.log(4 * 3 * model.architecture.vocab_size) / 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_translation_may_fill_a_large_graph(engine):
    (n_best,) = engine(random_dag(8), "fp32", 1).n_best([[5, 6, 0]], batch_size=1, beam=64)
    assert sorted(len(ids) for ids, _ in n_best) == list(range(1, 25))


def test_each_search_refuses_the_other_family_and_bad_ids():
    options = {"batch_size": 1, "beam": 1, "scores": False}
    for engine, ids, message in [
        (NativeEngine(random_dag(), "int8", 1), [0], "no autoregressive search"),
        (NativeDagEngine(random_model(), "int8", 1), [0], "no DAG"),
        (NativeDagEngine(random_dag(), "int8", 1), [], "no ids"),
        (NativeDagEngine(random_dag(), "int8", 1), [10**6, 0], "outside the vocabulary"),
    ]:
        with pytest.raises(ValueError, match=message):
            engine.translate([ids], **options)


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("engine", ["native", "torch"])
def test_placeholders_tags_and_numbers_survive_a_random_model(tmp_path, engine, beam):
    sharp_dag().binarized().save(tmp_path / "model")
    spans = ["<b>", "</b>", "{name}", "1,250", "https://example.org/a"]
    line = "The <b>dog</b> gives {name} 1,250 cats at https://example.org/a today."
    (translation,) = Translator(tmp_path / "model", engine=engine).translate([line], beam=beam)
    assert [translation.count(span) for span in spans] == [1] * len(spans)
