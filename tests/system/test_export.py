"""Exports, and their way back. `test_peers.py` runs them in the real engines."""

import json
import struct
import zipfile
from dataclasses import replace

import ctranslate2
import numpy as np
import pytest
from ruamel.yaml import YAML

from halfpint import HalfpintError
from halfpint.converters import binary, calibration
from halfpint.converters.exporting import export_model
from halfpint.converters.importing import import_model
from halfpint.converters.search import find_files
from halfpint.formats.model_file import ModelFile
from halfpint.inference.native import NativeEngine
from helpers import (
    DECODERS,
    assert_one_clear_line,
    halfpint,
    random_ids,
    random_model,
    random_shortlist,
    sentences,
)

WEIGHTS = "model.ende.intgemm.alphas.bin"


def fitting(decoder="ssru", **changes):
    return random_model(decoder, width=64, feed_forward=128, **changes)


@pytest.fixture
def export(tmp_path):
    def run(model, target):
        model.save(tmp_path / "model")
        export_model(tmp_path / "model", target, tmp_path / target, sentences(3))
        return tmp_path / target

    return run


def imported(folder):
    return import_model(find_files(folder, None, None), None, None)


def items_of(path):
    """Each item's type, shape and bytes, read without the package's own reader."""
    content = path.read_bytes()
    count = struct.unpack_from("<2Q", content)[1]
    headers = np.frombuffer(content, "<u8", 4 * count, 16).reshape(-1, 4).tolist()
    start = 16 + 32 * count
    names = content[start:].split(b"\0")[:count]
    start += sum(header[0] for header in headers)
    shapes = []
    for _, _, axes, _ in headers:
        shapes.append(struct.unpack_from(f"<{axes}i", content, start))
        start += 4 * axes
    start += 8 + struct.unpack_from("<Q", content, start)[0]
    items = {}
    for name, shape, (_, code, _, size) in zip(names, shapes, headers, strict=True):
        assert start % 256 == 0
        items[name.decode()] = code, shape, content[start : start + size]
        start += size
    assert start == len(content)
    return items


@pytest.mark.parametrize("activation", ["relu", "swish"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_float32_comes_back_from_marian_exactly(export, decoder, activation):
    model = replace(random_model(decoder, activation=activation), target_language="de-AT")
    back = imported(export(model, "marian"))
    assert (back.kind, back.architecture, back.shortlist) == ("fp32", model.architecture, None)
    assert (back.source_language, back.target_language) == ("en", "de-AT")
    assert back.vocabulary.serialized == model.vocabulary.serialized
    np.testing.assert_equal(back.tensors, model.tensors)


def test_the_npz_is_as_marian_needs_it(export):
    model = random_model()
    path = export(model, "marian") / "model.npz"
    members = zipfile.ZipFile(path).infolist()
    assert {(own.compress_type, own.date_time[0]) for own in members} == {
        (zipfile.ZIP_STORED, 1980)
    }
    arrays = dict(np.load(path))
    options = YAML(typ="safe").load(arrays.pop("special:model.yml").tobytes()[:-1])
    assert options.items() >= {"dec-cell": "ssru", "transformer-ffn-activation": "relu"}.items()
    assert {(own.dtype.name, own.ndim, own.flags.c_contiguous) for own in arrays.values()} == {
        ("float32", 2, True)
    }
    expand = model.tensors["encoder.1.feed_forward.expand.weight"]
    assert (arrays["encoder_l2_ffn_W1"] == expand.T).all()
    assert (
        arrays["decoder_l1_rnn_ffn_ln_bias"] == model.tensors["decoder.0.history.norm.bias"]
    ).all()


@pytest.mark.parametrize("binarized", [False, True])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_model_tuned_per_tensor_comes_back_from_bergamot_with_the_same_integers(
    export, capsys, decoder, binarized
):
    model = replace(fitting(decoder), kind="qat8", scales="tensor", shortlist=random_shortlist())
    back = imported(export(model.binarized() if binarized else model, "bergamot"))
    assert "rounded" not in capsys.readouterr().err
    assert (back.kind, back.scales) == ("int8", "tensor")
    for name, tensor in model.binarized().tensors.items():
        tolerance = 1e-6 if name.endswith(".scale") else 0
        np.testing.assert_allclose(back.tensors[name], tensor, rtol=tolerance)
    for source in [*random_ids(9), [len(model.vocabulary) - 1]]:
        assert (back.shortlist.allowed(source) == model.shortlist.allowed(source)).all()


def test_the_command_rounds_a_per_row_model_again_and_uses_firefoxs_names(tmp_path):
    model = replace(fitting(), target_language="de-AT").binarized()
    model.save(tmp_path / "model")
    result = halfpint(
        "export", "--model", "model", "--to", "bergamot", "--output", "out", cwd=tmp_path
    )
    assert "rounded again" in result.stderr
    config = YAML(typ="safe").load(tmp_path / "out/config.yml")
    named = [*config["models"], *config["vocabs"], config["shortlist"][0]]
    assert named == [WEIGHTS, "vocab.ende.spm", "vocab.ende.spm", "lex.50.50.ende.s2t.bin"]
    assert all((tmp_path / "out" / name).is_file() for name in named)

    assert halfpint("import", "out", "--output", "back", cwd=tmp_path).returncode == 0
    back = ModelFile.load(tmp_path / "back")
    assert back.shortlist is None
    for name, tensor in model.as_fp32().tensors.items():
        errors = np.abs(back.as_fp32().tensors[name] - tensor)
        assert np.quantile(errors, 0.999) <= np.abs(tensor).max() / 127


def test_no_pair_of_exported_weights_can_saturate(export, capsys):
    model = replace(fitting(), scales="tensor").binarized()
    for tensor in model.tensors.values():
        if tensor.ndim == 2:
            tensor[:] = np.where(tensor > 0, 127, -127)
    items = items_of(export(model, "bergamot") / WEIGHTS)
    assert "cannot saturate" in capsys.readouterr().err
    matrices = {name: item for name, item in items.items() if item[0] == binary.BERGAMOT_INT8}
    assert len(matrices) == 2 * 6 + 2 * 8 + 1
    for name, (_, shape, data) in matrices.items():
        integers = np.frombuffer(data, np.int8, np.prod(shape)).astype(int)
        assert np.abs(integers.reshape(-1, 2).sum(axis=1)).max() <= 129
        assert name != "Wemb" or np.abs(integers).max() == 127
        assert items[f"{name}_QuantMultA"][:2] == (binary.FLOAT32, (1, 1))
    assert items["none_QuantMultA"] == items["Wemb_QuantMultA"]
    assert list(items)[-1] == "special:model.yml"


@pytest.mark.parametrize("lines", [sentences(3), ["", "***"]])
def test_calibration_finds_the_range_of_each_products_own_input(lines, monkeypatch):
    monkeypatch.setattr(calibration, "GENERATED_SENTENCES", 4)
    model = random_model()
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][0] = -5
    model.tensors["encoder.0.feed_forward.expand.bias"][:] = -1000
    ranges = calibration.input_ranges(model, lines)
    assert ranges.keys() == {name for name, tensor in model.tensors.items() if tensor.ndim == 2}
    assert ranges["embedding.weight"] == pytest.approx(5)
    assert ranges["encoder.0.feed_forward.contract.weight"] == 1


@pytest.mark.parametrize(
    ("binarized", "activation"), [(False, "relu"), (False, "swish"), (True, "relu")]
)
def test_ctranslate2_gives_our_log_probabilities(export, binarized, activation):
    model = random_model("attention", activation=activation)
    for matrix in (tensor for tensor in model.tensors.values() if tensor.ndim == 2):
        # Neighbours of opposite signs cannot saturate, so the integers stay as they are.
        matrix[:, 1::2] = np.copysign(matrix[:, 1::2], -matrix[:, ::2])
    model = model.binarized() if binarized else model
    sources, targets = random_ids(5, 1), [[7, *ids] for ids in random_ids(5, 2)]
    sources = [[7, *ids] for ids in sources]
    theirs = ctranslate2.Translator(str(export(model, "ctranslate2")), compute_type="float32")
    pieces = [
        [list(map(model.vocabulary.piece, ids[:-1])) for ids in own] for own in (sources, targets)
    ]
    found = np.concatenate([result.log_probs for result in theirs.score_batch(*pieces)])
    ours = NativeEngine(model, "fp32", 1).log_probabilities(sources, targets, batch_size=5)
    assert np.abs(found - np.concatenate(ours)).max() < 1e-3


def test_weights_and_inputs_at_their_limits_do_not_saturate_in_ctranslate2(export):
    # The last norm outputs its bias, all ones. Piece 300 sums to more than 301 unless pairs clip.
    model = random_model("attention", width=64)
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = 1
    model.tensors["embedding.bias"][:] = model.tensors["embedding.weight"][:] = 0
    model.tensors["embedding.weight"][300], model.tensors["embedding.bias"][301] = 1, 60
    theirs = ctranslate2.Translator(str(export(model.binarized(), "ctranslate2")), "cpu")
    (found,) = theirs.translate_batch([["▁The"]], beam_size=1, max_decoding_length=1)
    assert found.hypotheses == [[model.vocabulary.piece(300)]]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("ctranslate2", ["SSRU", "decoder: attention"]),
        ("bergamot", ["width", "feed_forward", "64"]),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(models, tmp_path, target, words):
    result = halfpint(
        "export", "--model", models["int8"], "--to", target, "--output", tmp_path / "x"
    )
    assert_one_clear_line(result, *words)
    assert not (tmp_path / "x").exists()


def test_an_export_replaces_an_earlier_one_and_nothing_else(export, tmp_path):
    folder = export(replace(random_model(), shortlist=random_shortlist()), "marian")
    assert imported(folder).shortlist
    (folder / "notes.txt").write_text("mine")
    manifest = json.loads((folder / "halfpint.json").read_text())
    manifest["files"].append("../model")
    (folder / "halfpint.json").write_text(json.dumps(manifest))
    assert imported(export(random_model(), "marian")).shortlist is None
    assert (folder / "notes.txt").exists()
    assert (tmp_path / "model").exists()

    (folder / "halfpint.json").unlink()
    before = (folder / "model.npz").read_bytes()
    with pytest.raises(HalfpintError, match="would be lost"):
        export(random_model("attention"), "marian")
    assert (folder / "model.npz").read_bytes() == before


def test_an_export_keeps_a_file_that_was_changed_since(export):
    folder = export(random_model(), "marian")
    (folder / "model.npz").write_text("trained on")
    with pytest.raises(HalfpintError, match=r"model\.npz.*would be lost"):
        export(random_model(), "marian")
    assert (folder / "model.npz").read_text() == "trained on"


@pytest.mark.parametrize(
    ("content", "reason"), [(b"1\tA dog.\n\n", "no sentence"), (b"A dog.\nCaf\xe9\n", "line 2")]
)
def test_an_unusable_calibration_file_is_refused(models, tmp_path, content, reason):
    (tmp_path / "text").write_bytes(content)
    places = "--model", models["int8"], "--output", tmp_path, "--calibration", tmp_path / "text"
    assert_one_clear_line(halfpint("export", "--to", "bergamot", *places), reason)
