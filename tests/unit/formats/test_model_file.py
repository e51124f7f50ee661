"""Test saving, loading and validating model files."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.formats.model_file import FORMAT, ModelFile, weight_bytes
from helpers import (
    DECODERS,
    FIXTURES,
    random_model,
    random_shortlist,
)


def assert_same(first, second):
    arrays = {key: getattr(second, key) for key in ("vocabulary", "tensors", "shortlist")}
    assert replace(first, **arrays) == second
    np.testing.assert_equal(
        *(model.shortlist and astuple(model.shortlist) for model in (first, second))
    )
    assert first.vocabulary.serialized == second.vocabulary.serialized
    np.testing.assert_equal(first.tensors, second.tensors)


@given(
    decoder=st.sampled_from(DECODERS),
    half_width=st.integers(2, 9),
    feed_forward=st.integers(1, 9),
    binarized=st.booleans(),
    activation=st.sampled_from(["relu", "swish"]),
    scales=st.sampled_from(["row", "tensor"]),
    entries=st.none() | st.integers(0, 50),
)
def test_any_model_survives_a_save_and_load(
    tmp_path_factory, decoder, half_width, feed_forward, binarized, activation, scales, entries
):
    model = random_model(
        decoder, width=2 * half_width, feed_forward=feed_forward, activation=activation
    )
    model = replace(
        model, scales=scales, shortlist=None if entries is None else random_shortlist(entries)
    )
    model.tensors["embedding.weight"] = np.asfortranarray(model.tensors["embedding.weight"])
    model = model.binarized() if binarized else model
    path = tmp_path_factory.getbasetemp() / "any.safetensors"
    model.save(path)
    assert_same(ModelFile.load(path), model)


@given(
    offset=st.integers(0, 8000) | st.integers(0, 10**6), bit=st.integers(0, 7), cut=st.booleans()
)
def test_any_flipped_bit_or_truncation_is_detected(models, offset, bit, cut):
    content = bytearray(models["int8"].read_bytes())
    offset %= len(content)
    content[offset] ^= 1 << bit
    path = models["int8"].with_name("damaged")
    path.write_bytes(content[:offset] if cut else content)
    with pytest.raises(HalfpintError, match="damaged"):
        ModelFile.load(path)


@pytest.mark.parametrize(
    ("corrupt", "reason"),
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
def test_invalid_contents_are_refused_despite_a_valid_checksum(models, tmp_path, corrupt, reason):
    header, tensors = FORMAT.read(models["int8"])
    corrupt(header, tensors)
    FORMAT.write(tmp_path / "model", header, tensors)
    with pytest.raises(HalfpintError, match=reason):
        ModelFile.load(tmp_path / "model")


def test_a_model_that_needs_nothing_newer_is_saved_in_format_1_byte_for_byte(tmp_path):
    path = FIXTURES / "format-1/model.int8.safetensors"
    ModelFile.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("bits", [8, 4])
def test_the_size_of_the_weights_follows_from_the_shape(bits):
    model = random_model(feed_forward=50).binarized(bits)
    assert weight_bytes(model.architecture, bits) == sum(t.nbytes for t in model.tensors.values())
