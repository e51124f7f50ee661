"""Test the native engine with damaged files, odd sizes, concurrent callers and Ctrl-C."""

import gc
import signal
import subprocess
import sys
import threading
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError, Translator
from halfpint.inference import native
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from helpers import (
    DECODERS,
    DTYPES,
    random_ids,
    random_model,
    random_shortlist,
    sentences,
)
from mutations import write_mutated


@pytest.mark.parametrize("kind", ["fp32", "int8", "int4", "dag"])
def test_a_mutated_file_gives_an_error_or_a_translation(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    outcomes = Counter()
    for seed, (path, random) in enumerate(write_mutated(kind, tmp_path, count=1_000)):
        try:
            translator = Translator(path, random.choice(DTYPES), "native", threads=1)
            translations = translator.translate(["A dog.", "é"], beam=random.choice([1, 3]))
        except HalfpintError:
            outcomes["refused"] += 1
        else:
            assert list(map(bool, translations)) == [True, True], seed
            outcomes["translated"] += 1
    assert min(outcomes["refused"], outcomes["translated"]) > 100


@pytest.mark.parametrize(
    "change",
    [
        {"vocab_size": 2**40},
        {"width": 64},
        {"width": 2**62},
        {"heads": 0},
        {"heads": 5},
        {"feed_forward": 0},
        {"encoder_layers": 2**50},
        {"decoder": "attention"},
        {"upsample": 3},
        {"upsample": 2**62},
        {"dtype": "fp16"},
        {"kernel": "none"},
        {"shortlist": (3, np.zeros(1, np.uint32), np.zeros(0, np.uint16))},
        {"shortlist": (3, np.r_[0, np.ones(400)].astype(np.uint32), np.array([999], np.uint16))},
    ],
    ids=str,
)
def test_native_code_validates_its_arguments_independently_of_python(change):
    model = random_model().binarized()
    arguments = asdict(model.architecture) | {"dtype": "int8", "kernel": "portable"}
    del arguments["type"]
    with pytest.raises(ValueError, match=r"impossible|wrong type or shape|unknown|lacks|not fit"):
        native.load_extension().Model(model.tensors, **{"shortlist": None} | arguments | change)


@given(
    heads=st.integers(1, 6),
    half_head_width=st.integers(2, 19),
    feed_forward=st.integers(1, 140),
    decoder=st.sampled_from(DECODERS),
    dtype=st.sampled_from(DTYPES),
    lengths=st.lists(st.integers(0, 70), min_size=1, max_size=9),
)
def test_odd_widths_and_lengths_match_the_reference(
    heads, half_head_width, feed_forward, decoder, dtype, lengths
):
    model = random_model(
        decoder, width=2 * half_head_width * heads, heads=heads, feed_forward=feed_forward
    )
    sources = [[*range(5, 5 + length), 0] for length in lengths]
    targets = random_ids(len(sources), longest=4)
    actual, expected = (
        np.concatenate(engine(model, dtype, 1).log_probabilities(sources, targets, batch_size=9))
        for engine in (NativeEngine, TorchEngine)
    )
    assert np.abs(actual - expected).max() < (1e-3 if dtype == "fp32" else 0.3)


@pytest.mark.parametrize("beam", [1, 3])
def test_one_translator_serves_many_callers(tmp_path, beam):
    model = random_model("attention", favour={"</s>": 2.5})
    replace(model, shortlist=random_shortlist()).save(tmp_path / "model")
    shared, lines = Translator(tmp_path / "model", "int8", threads=3), sentences(24)
    expected = Translator(tmp_path / "model", "int8", threads=1).translate(lines, beam=beam)
    with ThreadPoolExecutor(6) as pool:
        actual = pool.map(lambda skip: shared.translate(lines[skip:], 1 + skip, beam), range(12))
    assert list(actual) == [expected[skip:] for skip in range(12)]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_native_code_in_the_middle_of_a_batch(threads, monkeypatch):
    engine = NativeEngine(random_model(favour={"</s>": -1e9}), "int8", threads)
    monkeypatch.setattr(native, "max_output_length", lambda *_: 10**15)  # So it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    before = set(threading.enumerate())
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        engine.translate(random_ids(4), batch_size=2, beam=1, scores=False)
    timer.join()
    assert set(threading.enumerate()) == before
    assert engine.log_probabilities([[0]], [[5, 0]], batch_size=1)[0][0] < 0


@pytest.mark.parametrize(("lines", "threads"), [(3, 1), (3_000, 1), (3_000, 2)])
def test_python_exits_quietly_while_daemon_threads_translate(models, lines, threads):
    script = f"""
import sys, threading, time, halfpint
translator = halfpint.Translator(sys.argv[1], threads={threads})
def translate():
    while True:
        translator.translate(["the dog " * (1 + line % 99) for line in range({lines})])
for _ in range(3):
    threading.Thread(target=translate, daemon=True).start()
time.sleep(0.1)
"""
    command = [sys.executable, "-c", script, models["int8"]]
    result = subprocess.run(command, capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")


def test_dropping_a_translator_frees_its_model_and_threads_without_garbage_collection(models):
    gc.disable()
    try:
        translator = Translator(models["int8"], threads=2)
        translator.translate(sentences(4))
        references = [weakref.ref(part) for part in (translator.model, translator.engine())]
        del translator
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
