"""4 bits: the grid, the file, and a run that makes one."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from halfpint import Translator
from halfpint.formats.int4 import Grid
from halfpint.formats.model_file import ModelFile
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from halfpint.models.layers import Linear
from halfpint.models.quantization import Int4FakeQuantLinear
from helpers import DTYPES, halfpint, random_ids, random_model, sentences
from project import Project

MATRICES = arrays(
    np.float32,
    st.tuples(st.integers(1, 4), st.integers(1, 70)),
    elements=st.floats(-(2.0**60), 2.0**60, width=32),
)


def rounded(matrix):
    grid = Grid.fit(matrix)
    return grid.expand(grid.pack(matrix), matrix.shape[1]), grid


@given(MATRICES)
def test_each_weight_becomes_its_nearest_level_times_its_groups_multiplier(matrix):
    integers, grid = rounded(matrix)
    assert grid.is_sound()
    multipliers = grid.multipliers.repeat(32, axis=1)[:, : matrix.shape[1]].astype(int)
    assert (integers % multipliers == 0).all()
    wanted = (matrix / (multipliers * grid.scale[:, None].astype(float))).clip(-7, 7)
    assert np.abs(integers // multipliers - wanted).max() <= 0.5001


def test_the_first_level_lies_in_a_bytes_low_half():
    grid = Grid(np.array([[18]], np.uint8), np.array([0.5], np.float32))
    packed = grid.pack(np.array([[-63, 9, 1000]], np.float32))
    assert packed.tolist() == [[0x91, 0x8F]]
    assert grid.expand(packed, 3).tolist() == [[-126, 18, 126]]


def test_least_squares_beat_scaling_each_group_by_its_largest_weight():
    matrix = np.random.default_rng(0).normal(size=(50, 128)).astype(np.float32)
    integers, grid = rounded(matrix)
    groups = matrix.reshape(-1, 32)
    steps = np.abs(groups).max(axis=1, keepdims=True) / 7
    plain = np.square(np.rint(groups / steps) * steps - groups).sum()
    assert np.square(integers * grid.scale[:, None] - matrix).sum() < 0.95 * plain


def test_the_finetune_trains_on_the_integers_that_are_stored():
    matrix = np.random.default_rng(0).normal(size=(9, 45)).astype(np.float32)
    integers, grid = rounded(matrix)
    layer = Int4FakeQuantLinear(Linear(torch.nn.Parameter(torch.tensor(matrix)), None), grid)
    for weights in (layer.operands(torch.ones(1, 45))[1], layer.rows(torch.arange(9))):
        np.testing.assert_allclose(weights.detach(), integers * grid.scale[:, None], rtol=1e-5)
        assert torch.autograd.grad(weights.sum(), layer.weight)[0].eq(1).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_both_engines_run_a_4_bit_file_as_the_floats_that_it_means(tmp_path, dtype):
    random_model(width=22, feed_forward=37).binarized(4).save(tmp_path / "model")
    model, ids = ModelFile.load(tmp_path / "model"), random_ids(6)
    expected, *found = (
        np.concatenate(engine.log_probabilities(ids, ids, batch_size=6))
        for engine in (
            TorchEngine(model.as_fp32(), "fp32", 1),
            TorchEngine(model, dtype, 1),
            NativeEngine(model, dtype, 1),
        )
    )
    assert np.abs(found - expected).max() < (1e-4 if dtype == "fp32" else 0.15)


@pytest.mark.parametrize(
    ("part", "value"),
    [("weight", 0x80), ("weight", 0x08), ("multipliers", 0), ("multipliers", 19), ("scale", 0)],
)
def test_values_off_the_grid_are_refused(part, value):
    model = random_model().binarized(4)
    model.tensors[f"embedding.{part}"][3] = value
    with pytest.raises(ValueError, match="out of range"):
        replace(model)


def test_the_commands_binarize_explain_and_export_4_bits(models, tmp_path):
    small = tmp_path / "small"
    halfpint("binarize", "--model", models["fp32"], "--output", small, "--bits", 4)
    facts = json.loads(halfpint("inspect", small, "--json").stdout)
    assert (facts["kind"], facts["format_version"]) == ("int4", 3)
    assert facts["bytes"] < models["int8"].stat().st_size
    assert "4-bit integers" in facts["explanation"]
    assert "already" in halfpint("binarize", "--model", small, "--output", tmp_path / "x").stderr
    halfpint("export", "--model", small, "--to", "marian", "--output", tmp_path / "marian")
    halfpint("import", tmp_path / "marian", "--output", tmp_path / "back")
    expected = ModelFile.load(small).as_fp32().tensors
    np.testing.assert_equal(ModelFile.load(tmp_path / "back").tensors, expected)


def test_a_run_tunes_for_4_bits_and_adding_8_trains_nothing_again(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config |= {"quantize": {"bits": 4}, "shortlist": {"frequent": 400}}
    assert "model.int4.safetensors" in project.run("all").rpartition("To translate")[2]
    summary = project.summary()
    assert [system["stage"] for system in summary["systems"]] == ["fp32", "ptq4", "int4"]
    assert summary["shortlists_4bit"]["student"]["kept"]
    assert summary["systems"][2]["shortlist_bytes"] > 0

    plain, tuned, small = (ModelFile.load(project.model(name)) for name in ("ptq4", "qat4", "int4"))
    assert small.finetuned
    np.testing.assert_equal(small.grid("embedding.weight"), plain.grid("embedding.weight"))
    np.testing.assert_equal(small.tensors, tuned.binarized().tensors)
    lines = sentences(10)
    expected = Translator(project.model("qat4"), "int8").translate(lines)
    assert Translator(project.model("int4")).translate(lines) == expected

    with project.config() as config:
        config["quantize"] = {"bits": [8, 4]}
    planned = project.planned("all")
    assert "finetune_student" in planned
    assert not planned & {"train_student", "finetune_student_4bit", "binarize_student_4bit"}
