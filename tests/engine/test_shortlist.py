"""Test that both engines decode with a shortlist in the same way."""

from dataclasses import replace

import numpy as np
import pytest

from halfpint.formats.shortlist import Shortlist
from halfpint.inference import native
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from helpers import (
    DECODERS,
    random_ids,
    random_model,
    random_shortlist,
    vocabulary,
)

ENGINES = [NativeEngine, TorchEngine]


def shortlisted_model(decoder="ssru", **sizes):
    return replace(random_model(decoder), shortlist=random_shortlist(**sizes))


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("decoder", DECODERS)
def test_both_engines_restrict_each_sentence_to_its_shortlist(decoder, beam):
    model, sources = shortlisted_model(decoder), random_ids(12, longest=6)
    actual, expected = (
        engine(model, "fp32", 1).translate(sources, batch_size=12, beam=beam, scores=True)
        for engine in ENGINES
    )
    for source, hypothesis, reference in zip(sources, actual, expected, strict=True):
        assert model.shortlist.allowed(source)[hypothesis.ids + reference.ids].all()
        assert hypothesis.score == pytest.approx(reference.score, abs=1e-4)


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("dtype", ["fp32", "int8"])
def test_the_other_sentences_of_a_batch_change_no_bit(dtype, beam):
    engine, sources = NativeEngine(shortlisted_model(), dtype, 1), random_ids(20)
    alone, together = (
        engine.translate(sources, batch_size=size, beam=beam, scores=True) for size in (1, 20)
    )
    assert alone == together


@pytest.mark.parametrize("engine", ENGINES)
def test_the_source_pieces_are_allowed_by_an_empty_shortlist(engine):
    model = shortlisted_model(entries=0, first=0)
    model.tensors["embedding.bias"][[300, 301]] = 100, 200
    (actual,) = engine(model, "int8", 1).translate([[300, 0]], batch_size=1, beam=1, scores=False)
    assert set(actual.ids) == {300}


def test_a_beam_wider_than_the_shortlist_gives_the_same_hypotheses_on_both_engines():
    model = shortlisted_model(entries=0, first=0)
    actual, expected = (
        engine(model, "fp32", 1).n_best([[0]], batch_size=1, beam=16)[0] for engine in ENGINES
    )
    assert sorted(hypothesis.ids for hypothesis in actual) == sorted(
        hypothesis.ids for hypothesis in expected
    )
    assert all(np.isfinite(hypothesis.score) for hypothesis in actual + expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_forced_decoding_normalizes_over_the_whole_vocabulary(engine):
    with_shortlist, without = (
        engine(model, "fp32", 1).log_probabilities(random_ids(3), random_ids(3, 1), batch_size=3)
        for model in (shortlisted_model(), random_model())
    )
    assert with_shortlist == without


@pytest.mark.parametrize(
    ("first", "offsets", "targets"),
    [
        (2, [0, 1], [5]),
        (10**6, [0, 1], [5]),
        (3, [0, 2], [5]),
        (3, [2, 1], [5]),
        (3, [0, 1], [999]),
    ],
)
def test_an_invalid_shortlist_is_refused_in_python_and_again_in_native_code(
    first, offsets, targets
):
    model = random_model()
    padded = np.pad(offsets, (0, len(vocabulary()) - 1), mode="edge")
    arrays = first, padded.astype(np.uint32), np.array(targets, np.uint16)
    with pytest.raises(ValueError, match="shortlist"):
        Shortlist(*arrays)
    sizes = vars(model.architecture).copy()
    del sizes["type"]
    with pytest.raises(ValueError, match="shortlist"):
        native.load_extension().Model(
            model.binarized().tensors, arrays, "int8", "portable", **sizes
        )
