import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from halfpint.data import lexicon
from halfpint.data.dataset import EncodedCorpus, write_encoded
from halfpint.formats.model_file import ModelFile
from halfpint.formats.shortlist import Shortlist
from halfpint.inference import native
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from helpers import (
    DECODERS,
    halfpint,
    random_ids,
    random_model,
    random_shortlist,
    sentences,
    vocabulary,
)

ENGINES = [NativeEngine, TorchEngine]


def listed(decoder="ssru", **sizes):
    return replace(random_model(decoder), shortlist=random_shortlist(**sizes))


def test_a_sentence_gets_the_first_pieces_its_lists_and_its_own_pieces():
    shortlist = Shortlist.of(np.array([7, 0, 7, 8]), np.array([9, 5, 9, 6]), 12, first=4)
    assert np.flatnonzero(shortlist.allowed([7, 11, 0])).tolist() == [0, 1, 2, 3, 5, 7, 9, 11]


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("decoder", DECODERS)
def test_both_engines_keep_each_sentence_to_its_own_pieces(decoder, beam):
    model, sources = listed(decoder), random_ids(12, longest=6)
    found, expected = (
        engine(model, "fp32", 1).translate(sources, batch_size=12, beam=beam, scores=True)
        for engine in ENGINES
    )
    for source, own, reference in zip(sources, found, expected, strict=True):
        assert model.shortlist.allowed(source)[own.ids + reference.ids].all()
        assert own.score == pytest.approx(reference.score, abs=1e-4)


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("dtype", ["fp32", "int8"])
def test_the_other_sentences_of_a_batch_change_no_bit(dtype, beam):
    engine, sources = NativeEngine(listed(), dtype, 1), random_ids(20)
    alone, together = (
        engine.translate(sources, batch_size=size, beam=beam, scores=True) for size in (1, 20)
    )
    assert alone == together


@pytest.mark.parametrize("engine", ENGINES)
def test_the_sources_own_pieces_are_allowed_by_an_empty_shortlist(engine):
    model = listed(entries=0, first=0)
    model.tensors["embedding.bias"][[300, 301]] = 100, 200
    (found,) = engine(model, "int8", 1).translate([[300, 0]], batch_size=1, beam=1, scores=False)
    assert set(found.ids) == {300}


def test_a_beam_wider_than_the_shortlist_ends_alike_on_both_engines():
    model = listed(entries=0, first=0)
    found, expected = (
        engine(model, "fp32", 1).n_best([[0]], batch_size=1, beam=16)[0] for engine in ENGINES
    )
    assert sorted(own.ids for own in found) == sorted(own.ids for own in expected)
    assert all(np.isfinite(own.score) for own in found + expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_given_target_is_scored_over_the_whole_vocabulary(engine):
    with_it, without = (
        engine(model, "fp32", 1).log_probabilities(random_ids(3), random_ids(3, 1), batch_size=3)
        for model in (listed(), random_model())
    )
    assert with_it == without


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
def test_unsound_lists_are_refused_in_python_and_again_in_native_code(first, offsets, targets):
    model = random_model()
    padded = np.pad(offsets, (0, len(vocabulary()) - 1), mode="edge")
    arrays = first, padded.astype(np.uint32), np.array(targets, np.uint16)
    with pytest.raises(ValueError, match="shortlist"):
        Shortlist(*arrays)
    shape = vars(model.architecture).copy()
    del shape["type"]
    with pytest.raises(ValueError, match="shortlist"):
        native.extension().Model(model.binarized().tensors, arrays, "int8", "portable", **shape)


def test_the_commands_keep_show_and_bypass_a_shortlist(tmp_path, models):
    listed().save(tmp_path / "fp32")
    halfpint("binarize", "--model", "fp32", "--output", "int8", cwd=tmp_path)
    facts = json.loads(halfpint("inspect", tmp_path / "int8", "--json").stdout)
    assert facts["shortlist_bytes"] == ModelFile.load(tmp_path / "fp32").shortlist.nbytes > 0
    honoured, bypassed, plain = (
        halfpint("translate", "--model", *options, stdin="\n".join(sentences(5))).stdout
        for options in (
            [tmp_path / "int8"],
            [tmp_path / "int8", "--no-shortlist"],
            [models["int8"]],
        )
    )
    assert honoured != bypassed == plain


@pytest.fixture(scope="module")
def cipher(tmp_path_factory):
    """Source piece s becomes 65,000 + s, in any order, and every target holds piece 500."""
    random, folder = Random(0), tmp_path_factory.mktemp("cipher")
    sources = [random.choices(range(10, 210), k=random.randrange(12)) for _ in range(1500)]
    targets = [[500, *sorted(65_000 + piece for piece in source)] for source in sources]
    write_encoded(folder, zip(sources, targets, strict=True))
    return EncodedCorpus.open(folder)


def test_model_1_finds_each_pieces_translation_and_the_common_pieces(cipher):
    shortlist = lexicon.build_shortlist(cipher, 65_536, frequent=2, best=1)
    for piece in range(10, 210):
        allowed = np.flatnonzero(shortlist.allowed([piece, 0])).tolist()
        assert allowed == [0, 1, 2, piece, 500, 65_000 + piece]


def test_small_chunks_give_the_same_shortlist(cipher, monkeypatch):
    whole = lexicon.build_shortlist(cipher, 65_536, frequent=2, best=1)
    monkeypatch.setattr(lexicon, "CHUNK_CELLS", 5_000)
    chunked = lexicon.build_shortlist(cipher, 65_536, frequent=2, best=1)
    assert chunked.targets.tolist() == whole.targets.tolist()


def test_the_table_stays_bounded_by_the_vocabulary_and_keeps_what_matters(tmp_path, monkeypatch):
    random = Random(0)
    sources = [random.sample(range(10, 100), 6) for _ in range(3000)]
    write_encoded(tmp_path, ((source, [100 + piece for piece in source]) for source in sources))
    sizes, plus = [], lexicon.Table.plus
    monkeypatch.setattr(lexicon.Table, "plus", lambda a, b: sizes.append(len(a.keys)) or plus(a, b))
    monkeypatch.setattr(lexicon, "CHUNK_CELLS", 5_000)
    monkeypatch.setattr(lexicon, "SPARE_CANDIDATES", 4)
    shortlist = lexicon.build_shortlist(EncodedCorpus.open(tmp_path), 200, frequent=0, best=1)
    assert max(sizes) <= 2 * 5 * 200
    assert all(shortlist.allowed([piece])[100 + piece] for piece in range(10, 100))
