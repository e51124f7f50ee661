"""Test the export to Marian, and how an export replaces an earlier one."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML

from conversion import export, import_from
from halfpint import HalfpintError
from helpers import DECODERS, random_model, random_shortlist


@pytest.mark.parametrize("activation", ["relu", "swish"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_float32_round_trips_through_marian_exactly(tmp_path, decoder, activation):
    model = replace(random_model(decoder, activation=activation), target_language="de-AT")
    imported = import_from(export(model, "marian", tmp_path))
    assert (imported.kind, imported.architecture) == ("fp32", model.architecture)
    assert imported.shortlist is None
    assert (imported.source_language, imported.target_language) == ("en", "de-AT")
    assert imported.vocabulary.serialized == model.vocabulary.serialized
    np.testing.assert_equal(imported.tensors, model.tensors)


def test_the_npz_has_the_layout_that_marian_needs(tmp_path):
    model = random_model()
    path = export(model, "marian", tmp_path) / "model.npz"
    members = zipfile.ZipFile(path).infolist()
    assert {(member.compress_type, member.date_time[0]) for member in members} == {
        (zipfile.ZIP_STORED, 1980)
    }
    arrays = dict(np.load(path))
    options = YAML(typ="safe").load(arrays.pop("special:model.yml").tobytes()[:-1])
    assert options.items() >= {"dec-cell": "ssru", "transformer-ffn-activation": "relu"}.items()
    assert {
        (array.dtype.name, array.ndim, array.flags.c_contiguous) for array in arrays.values()
    } == {("float32", 2, True)}
    expand = model.tensors["encoder.1.feed_forward.expand.weight"]
    assert (arrays["encoder_l2_ffn_W1"] == expand.T).all()
    assert (
        arrays["decoder_l1_rnn_ffn_ln_bias"] == model.tensors["decoder.0.history.norm.bias"]
    ).all()


def test_an_export_replaces_an_earlier_one_and_nothing_else(tmp_path):
    folder = export(replace(random_model(), shortlist=random_shortlist()), "marian", tmp_path)
    assert import_from(folder).shortlist
    (folder / "notes.txt").write_text("mine")
    manifest = json.loads((folder / "halfpint.json").read_text())
    manifest["files"].append("../model")
    (folder / "halfpint.json").write_text(json.dumps(manifest))
    assert import_from(export(random_model(), "marian", tmp_path)).shortlist is None
    assert (folder / "notes.txt").exists()
    assert (tmp_path / "model").exists()

    (folder / "halfpint.json").unlink()
    before = (folder / "model.npz").read_bytes()
    with pytest.raises(HalfpintError, match="would be lost"):
        export(random_model("attention"), "marian", tmp_path)
    assert (folder / "model.npz").read_bytes() == before


def test_an_export_does_not_overwrite_a_modified_file(tmp_path):
    folder = export(random_model(), "marian", tmp_path)
    (folder / "model.npz").write_text("trained on")
    with pytest.raises(HalfpintError, match=r"model\.npz.*would be lost"):
        export(random_model(), "marian", tmp_path)
    assert (folder / "model.npz").read_text() == "trained on"
