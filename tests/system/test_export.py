"""Test exports to Bergamot and CTranslate2. `test_peers.py` runs them in the real engines."""

import struct
from dataclasses import replace

import ctranslate2
import numpy as np
import pytest
from ruamel.yaml import YAML

from conversion import export, import_from
from halfpint.converters import calibration, marian_bin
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


def bergamot_sized_model(decoder="ssru", **changes):
    return random_model(decoder, width=64, feed_forward=128, **changes)


def parse_bin(path):
    """Return each item's type, shape and bytes, parsed independently of the package's reader."""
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
    for name, shape, (_, item_type, _, size) in zip(names, shapes, headers, strict=True):
        assert start % 256 == 0
        items[name.decode()] = item_type, shape, content[start : start + size]
        start += size
    assert start == len(content)
    return items


@pytest.mark.parametrize("binarized", [False, True])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_per_tensor_model_round_trips_through_bergamot_with_the_same_integers(
    tmp_path, capsys, decoder, binarized
):
    model = replace(
        bergamot_sized_model(decoder), kind="qat8", scales="tensor", shortlist=random_shortlist()
    )
    imported = import_from(export(model.binarized() if binarized else model, "bergamot", tmp_path))
    assert "quantized" not in capsys.readouterr().err
    assert (imported.kind, imported.scales) == ("int8", "tensor")
    for name, tensor in model.binarized().tensors.items():
        tolerance = 1e-6 if name.endswith(".scale") else 0
        np.testing.assert_allclose(imported.tensors[name], tensor, rtol=tolerance)
    for source in [*random_ids(9), [len(model.vocabulary) - 1]]:
        assert (imported.shortlist.allowed(source) == model.shortlist.allowed(source)).all()


def test_the_command_requantizes_a_per_row_model_and_uses_firefoxs_names(tmp_path):
    model = replace(bergamot_sized_model(), target_language="de-AT").binarized()
    model.save(tmp_path / "model")
    result = halfpint(
        "export", "--model", "model", "--to", "bergamot", "--output", "out", cwd=tmp_path
    )
    assert "requantized" in result.stderr
    config = YAML(typ="safe").load(tmp_path / "out/config.yml")
    names = [*config["models"], *config["vocabs"], config["shortlist"][0]]
    assert names == [WEIGHTS, "vocab.ende.spm", "vocab.ende.spm", "lex.50.50.ende.s2t.bin"]
    assert all((tmp_path / "out" / name).is_file() for name in names)

    assert halfpint("import", "out", "--output", "back", cwd=tmp_path).returncode == 0
    imported = ModelFile.load(tmp_path / "back")
    assert imported.shortlist is None
    for name, tensor in model.as_fp32().tensors.items():
        errors = np.abs(imported.as_fp32().tensors[name] - tensor)
        assert np.quantile(errors, 0.999) <= np.abs(tensor).max() / 127


def test_no_pair_of_exported_weights_can_saturate(tmp_path, capsys):
    model = replace(bergamot_sized_model(), scales="tensor").binarized()
    for tensor in model.tensors.values():
        if tensor.ndim == 2:
            tensor[:] = np.where(tensor > 0, 127, -127)
    items = parse_bin(export(model, "bergamot", tmp_path) / WEIGHTS)
    assert "cannot saturate" in capsys.readouterr().err
    matrices = {name: item for name, item in items.items() if item[0] == marian_bin.BERGAMOT_INT8}
    assert len(matrices) == 2 * 6 + 2 * 8 + 1
    for name, (_, shape, data) in matrices.items():
        integers = np.frombuffer(data, np.int8, np.prod(shape)).astype(int)
        assert np.abs(integers.reshape(-1, 2).sum(axis=1)).max() <= 129
        assert name != "Wemb" or np.abs(integers).max() == 127
        assert items[f"{name}_QuantMultA"][:2] == (marian_bin.FLOAT32, (1, 1))
    assert items["none_QuantMultA"] == items["Wemb_QuantMultA"]
    assert list(items)[-1] == "special:model.yml"


@pytest.mark.parametrize("lines", [sentences(3), ["", "***"]])
def test_calibration_finds_the_input_range_of_each_matrix(lines, monkeypatch):
    monkeypatch.setattr(calibration, "GENERATED_SENTENCES", 4)
    model = random_model()
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][0] = -5
    model.tensors["encoder.0.feed_forward.expand.bias"][:] = -1000
    ranges = calibration.activation_ranges(model, lines)
    assert ranges.keys() == {name for name, tensor in model.tensors.items() if tensor.ndim == 2}
    assert ranges["embedding.weight"] == pytest.approx(5)
    assert ranges["encoder.0.feed_forward.contract.weight"] == 1


@pytest.mark.parametrize(
    ("binarized", "activation"), [(False, "relu"), (False, "swish"), (True, "relu")]
)
def test_ctranslate2_gives_our_log_probabilities(tmp_path, binarized, activation):
    model = random_model("attention", activation=activation)
    for matrix in (tensor for tensor in model.tensors.values() if tensor.ndim == 2):
        # Neighbours of opposite signs cannot saturate, so the integers stay as they are.
        matrix[:, 1::2] = np.copysign(matrix[:, 1::2], -matrix[:, ::2])
    model = model.binarized() if binarized else model
    sources, targets = random_ids(5, 1), [[7, *ids] for ids in random_ids(5, 2)]
    sources = [[7, *ids] for ids in sources]
    translator = ctranslate2.Translator(
        str(export(model, "ctranslate2", tmp_path)), compute_type="float32"
    )
    pieces = [
        [list(map(model.vocabulary.piece, ids[:-1])) for ids in side] for side in (sources, targets)
    ]
    actual = np.concatenate([result.log_probs for result in translator.score_batch(*pieces)])
    expected = NativeEngine(model, "fp32", 1).log_probabilities(sources, targets, batch_size=5)
    assert np.abs(actual - np.concatenate(expected)).max() < 1e-3


def test_weights_and_inputs_at_their_limits_do_not_saturate_in_ctranslate2(tmp_path):
    # The last norm outputs its bias, all ones. Piece 300 sums to more than 301 unless pairs clip.
    model = random_model("attention", width=64)
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = 1
    model.tensors["embedding.bias"][:] = model.tensors["embedding.weight"][:] = 0
    model.tensors["embedding.weight"][300], model.tensors["embedding.bias"][301] = 1, 60
    translator = ctranslate2.Translator(
        str(export(model.binarized(), "ctranslate2", tmp_path)), "cpu"
    )
    (result,) = translator.translate_batch([["▁The"]], beam_size=1, max_decoding_length=1)
    assert result.hypotheses == [[model.vocabulary.piece(300)]]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("ctranslate2", ["SSRU", "decoder: attention"]),
        ("bergamot", ["width", "feed_forward", "64"]),
    ],
)
def test_an_incompatible_model_is_rejected_by_the_keys_name(models, tmp_path, target, words):
    result = halfpint(
        "export", "--model", models["int8"], "--to", target, "--output", tmp_path / "x"
    )
    assert_one_clear_line(result, *words)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("content", "reason"), [(b"1\tA dog.\n\n", "no sentence"), (b"A dog.\nCaf\xe9\n", "line 2")]
)
def test_an_unusable_calibration_file_is_rejected(models, tmp_path, content, reason):
    (tmp_path / "text").write_bytes(content)
    flags = "--model", models["int8"], "--output", tmp_path, "--calibration", tmp_path / "text"
    assert_one_clear_line(halfpint("export", "--to", "bergamot", *flags), reason)
