import json
from dataclasses import astuple, replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError, Translator
from halfpint.formats.model_file import FORMAT, ModelFile
from helpers import (
    DECODERS,
    FIXTURES,
    assert_one_clear_line,
    halfpint,
    random_model,
    random_shortlist,
)


def assert_same(first, second):
    arrays = {key: getattr(second, key) for key in ("vocabulary", "tensors", "shortlist")}
    assert replace(first, **arrays) == second
    np.testing.assert_equal(*(own.shortlist and astuple(own.shortlist) for own in (first, second)))
    assert first.vocabulary.serialized == second.vocabulary.serialized
    np.testing.assert_equal(first.tensors, second.tensors)


@given(
    decoder=st.sampled_from(DECODERS),
    half=st.integers(2, 9),
    inner=st.integers(1, 9),
    rounded=st.booleans(),
    activation=st.sampled_from(["relu", "swish"]),
    scales=st.sampled_from(["row", "tensor"]),
    entries=st.none() | st.integers(0, 50),
)
def test_any_model_comes_back_whole(
    tmp_path_factory, decoder, half, inner, rounded, activation, scales, entries
):
    model = random_model(decoder, width=2 * half, feed_forward=inner, activation=activation)
    model = replace(
        model, scales=scales, shortlist=None if entries is None else random_shortlist(entries)
    )
    model.tensors["embedding.weight"] = np.asfortranarray(model.tensors["embedding.weight"])
    model = model.binarized() if rounded else model
    path = tmp_path_factory.getbasetemp() / "any.safetensors"
    model.save(path)
    assert_same(ModelFile.load(path), model)


@given(place=st.integers(0, 8000) | st.integers(0, 10**6), bit=st.integers(0, 7), cut=st.booleans())
def test_any_damage_is_noticed(models, place, bit, cut):
    content = bytearray(models["int8"].read_bytes())
    place %= len(content)
    content[place] ^= 1 << bit
    path = models["int8"].with_name("damaged")
    path.write_bytes(content[:place] if cut else content)
    with pytest.raises(HalfpintError, match="damaged"):
        ModelFile.load(path)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda header, tensors: tensors.pop("embedding.scale"), "embedding.scale is missing"),
        (lambda header, tensors: tensors.pop("vocabulary"), "lacks 'vocabulary'"),
        (lambda header, tensors: tensors["vocabulary"].fill(255), "vocabulary is unreadable"),
        (lambda header, tensors: tensors["embedding.bias"].fill(np.nan), "NaN"),
        (lambda header, tensors: tensors["embedding.weight"].fill(-128), "-128"),
        (lambda header, tensors: header["architecture"].update(width=64), "wrong type or shape"),
        (
            lambda header, tensors: header["architecture"].update(encoder_layers=10**9),
            "encoder_layers",
        ),
        (lambda header, tensors: header["architecture"].update(type="rnn"), "unknown model type"),
        (lambda header, tensors: header["architecture"].update(activation="gelu"), "activation"),
        (lambda header, tensors: header.update(shortlist_first=5), "lacks 'shortlist.offsets'"),
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(models, tmp_path, spoil, reason):
    header, tensors = FORMAT.read(models["int8"])
    spoil(header, tensors)
    FORMAT.write(tmp_path / "model", header, tensors)
    with pytest.raises(HalfpintError, match=reason):
        ModelFile.load(tmp_path / "model")


@pytest.mark.parametrize(
    "command", [["inspect"], ["translate", "--model"], ["binarize", "--output", "out", "--model"]]
)
def test_a_missing_damaged_or_foreign_file_gets_one_line(models, tmp_path, command):
    (tmp_path / "folder").mkdir()
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(models["fp32"].read_bytes()[:-1])
    np.savez(tmp_path / "marian.npz", Wemb=np.ones(3))
    safetensors.numpy.save_file({"weight": np.ones(3)}, tmp_path / "other")
    replace(FORMAT, version=99).write(tmp_path / "future", {}, {})
    for name, words in {
        "missing": "does not exist",
        "folder": "is not a file",
        "empty": "damaged",
        "cut": "cut short",
        "marian.npz": "not a halfpint model",
        "other": "not a halfpint model",
        "future": "Upgrade halfpint",
    }.items():
        assert_one_clear_line(halfpint(*command, name, cwd=tmp_path), name, words)


def test_binarize_rounds_matrices_and_nothing_else(models, tmp_path):
    output = tmp_path / "new/small.safetensors"
    assert halfpint("binarize", "--model", models["fp32"], "--output", output).returncode == 0
    assert output.read_bytes() == models["int8"].read_bytes()
    small = ModelFile.load(output).tensors
    for name, tensor in ModelFile.load(models["fp32"]).tensors.items():
        assert small[name].dtype == np.int8 if tensor.ndim == 2 else (small[name] == tensor).all()


def test_binarize_loses_no_model(models, tmp_path):
    assert_one_clear_line(
        halfpint("binarize", "--model", models["fp32"], "--output", models["fp32"]), "would be lost"
    )
    assert_one_clear_line(
        halfpint("binarize", "--model", models["int8"], "--output", tmp_path / "x"), "already"
    )


def test_inspect_gives_the_facts(models):
    facts = json.loads(halfpint("inspect", models["int8"], "--json").stdout)
    expected = {
        "kind": "int8",
        "format_version": 1,
        "parameters": sum(tensor.size for tensor in random_model().tensors.values()),
        "bytes": models["int8"].stat().st_size,
        "shortlist_bytes": 0,
        "languages": {"source": "en", "target": "de"},
    }
    assert facts.items() >= expected.items()


def test_inspect_explains_why_a_finetuned_file_did_not_shrink(tmp_path):
    replace(random_model(), kind="qat8", finetuned=True).save(tmp_path / "model.qat8.safetensors")
    text = halfpint("inspect", tmp_path / "model.qat8.safetensors").stdout
    assert "fp32, trained for 8 bits" in text
    assert "model.int8.safetensors" in text


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_format_1_still_opens_and_means_the_same(kind, engine):
    expected = json.loads((FIXTURES / "format-1/expected.json").read_text())
    translator = Translator(FIXTURES / f"format-1/model.{kind}.safetensors", "fp32", engine)
    source, target = (
        [*translator.model.vocabulary.encode(expected[side]), 0] for side in ("source", "target")
    )
    (scores,) = translator.engine().log_probabilities([source], [target], batch_size=1)
    assert scores == pytest.approx(expected[kind], abs=1e-3)


def test_a_model_that_needs_nothing_newer_is_saved_as_version_1_was(tmp_path):
    path = FIXTURES / "format-1/model.int8.safetensors"
    ModelFile.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_format_2_still_opens_and_means_the_same(engine):
    expected = json.loads((FIXTURES / "format-2/expected.json").read_text())
    translator = Translator(FIXTURES / "format-2/model.int8.safetensors", "fp32", engine)
    assert (translator.model.format_version, translator.model.scales) == (2, "tensor")
    ((text, score),) = translator.translate_with_scores([expected["source"]])
    assert (text, score) == (expected["translation"], pytest.approx(expected["score"], abs=1e-3))


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("kind", ["qat4", "int4"])
def test_format_3_still_opens_and_means_the_same(kind, engine):
    expected = json.loads((FIXTURES / "format-3/expected.json").read_text())
    translator = Translator(FIXTURES / f"format-3/model.{kind}.safetensors", "fp32", engine)
    assert (translator.model.format_version, translator.model.kind) == (3, kind)
    (scores,) = translator.engine().log_probabilities(*expected["ids"], batch_size=1)
    assert scores == pytest.approx(expected[kind], abs=1e-3)
