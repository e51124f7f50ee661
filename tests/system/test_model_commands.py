"""Run the commands that read and write model files, as real processes."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from halfpint.formats.model_file import FORMAT, ModelFile
from helpers import (
    assert_one_clear_line,
    halfpint,
    random_model,
    random_shortlist,
    sentences,
)


@pytest.mark.parametrize(
    "command", [["inspect"], ["translate", "--model"], ["binarize", "--output", "out", "--model"]]
)
def test_a_missing_damaged_or_foreign_file_gets_a_one_line_error(models, tmp_path, command):
    (tmp_path / "folder").mkdir()
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(models["fp32"].read_bytes()[:-1])
    np.savez(tmp_path / "marian.npz", Wemb=np.ones(3))
    safetensors.numpy.save_file({"weight": np.ones(3)}, tmp_path / "other")
    replace(FORMAT, version=99).write(tmp_path / "future", {}, {})
    for name, message in {
        "missing": "does not exist",
        "folder": "is not a file",
        "empty": "damaged",
        "cut": "cut short",
        "marian.npz": "not a halfpint model",
        "other": "not a halfpint model",
        "future": "Upgrade halfpint",
    }.items():
        assert_one_clear_line(halfpint(*command, name, cwd=tmp_path), name, message)


def test_binarize_quantizes_matrices_and_nothing_else(models, tmp_path):
    output = tmp_path / "new/model.safetensors"
    assert halfpint("binarize", "--model", models["fp32"], "--output", output).returncode == 0
    assert output.read_bytes() == models["int8"].read_bytes()
    binarized = ModelFile.load(output).tensors
    for name, tensor in ModelFile.load(models["fp32"]).tensors.items():
        assert (
            binarized[name].dtype == np.int8
            if tensor.ndim == 2
            else (binarized[name] == tensor).all()
        )


def test_binarize_refuses_to_overwrite_its_input_or_to_binarize_twice(models, tmp_path):
    assert_one_clear_line(
        halfpint("binarize", "--model", models["fp32"], "--output", models["fp32"]), "would be lost"
    )
    assert_one_clear_line(
        halfpint("binarize", "--model", models["int8"], "--output", tmp_path / "x"), "already"
    )


def test_the_commands_binarize_explain_and_export_4_bits(models, tmp_path):
    int4 = tmp_path / "int4"
    halfpint("binarize", "--model", models["fp32"], "--output", int4, "--bits", 4)
    metadata = json.loads(halfpint("inspect", int4, "--json").stdout)
    assert (metadata["kind"], metadata["format_version"]) == ("int4", 3)
    assert metadata["bytes"] < models["int8"].stat().st_size
    assert "4-bit integers" in metadata["explanation"]
    assert "already" in halfpint("binarize", "--model", int4, "--output", tmp_path / "x").stderr
    halfpint("export", "--model", int4, "--to", "marian", "--output", tmp_path / "marian")
    halfpint("import", tmp_path / "marian", "--output", tmp_path / "back")
    expected = ModelFile.load(int4).as_fp32().tensors
    np.testing.assert_equal(ModelFile.load(tmp_path / "back").tensors, expected)


def test_the_commands_keep_show_and_bypass_a_shortlist(tmp_path, models):
    replace(random_model(), shortlist=random_shortlist()).save(tmp_path / "fp32")
    halfpint("binarize", "--model", "fp32", "--output", "int8", cwd=tmp_path)
    metadata = json.loads(halfpint("inspect", tmp_path / "int8", "--json").stdout)
    assert metadata["shortlist_bytes"] == ModelFile.load(tmp_path / "fp32").shortlist.nbytes > 0
    shortlisted, bypassed, plain = (
        halfpint("translate", "--model", *options, stdin="\n".join(sentences(5))).stdout
        for options in (
            [tmp_path / "int8"],
            [tmp_path / "int8", "--no-shortlist"],
            [models["int8"]],
        )
    )
    assert shortlisted != bypassed == plain
