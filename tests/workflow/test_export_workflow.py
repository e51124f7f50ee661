"""Shortlists, exports and imported models in a run, through the real `snakemake`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from halfpint import HalfpintError
from halfpint.formats.model_file import ModelFile
from halfpint.pipeline.plan import Plan
from helpers import halfpint, random_model, random_shortlist
from project import Project


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("exported"))
    with project.config() as config:
        config["students"]["student"]["model"]["width"] = 64
        config["export"] = ["bergamot", "marian"]
    project.output = project.run("all")
    return project


def test_the_run_tunes_per_tensor_keeps_a_harmless_shortlist_and_exports(exported):
    assert "one scale per tensor" in exported.output
    model, summary = ModelFile.load(exported.model("int8")), exported.summary()
    assert summary["shortlists"]["student"]["kept"]
    assert [system["shortlist_bytes"] for system in summary["systems"]] == [
        0,
        0,
        model.shortlist.nbytes,
    ]
    assert "student: the shortlist was kept" in exported.output
    for export, stage in zip(summary["exports"], ("int8", "fp32"), strict=True):
        halfpint(
            "import", exported.results / export["folder"], "--output", exported.folder / "back"
        )
        back, ours = ModelFile.load(exported.folder / "back"), ModelFile.load(exported.model(stage))
        for name in ours.architecture.shapes():
            assert (back.tensors[name] == ours.tensors[name]).all()
    assert not exported.planned("all")


def test_a_shortlist_that_costs_quality_is_dropped_and_nothing_is_trained_again(exported, tmp_path):
    project = exported.copy_to(tmp_path / "copy")
    with project.config() as config:
        config["shortlist"] = {"frequent": 0, "best": 1}
    output = project.run("binarize")
    assert "the shortlist was dropped" in output
    assert "rule finetune_student" not in output
    trial = json.loads((project.results / "students/student/shortlist.json").read_text())
    assert trial["bleu_with"] < trial["bleu_without"] - 0.1
    assert ModelFile.load(project.model("int8")).shortlist is None


def test_an_imported_model_teaches_and_is_trained_on_like_our_own(tmp_path):
    project = Project.create(tmp_path)
    theirs = replace(random_model(activation="swish"), shortlist=random_shortlist())
    theirs.save(tmp_path / "theirs")
    halfpint("export", "--model", "theirs", "--to", "marian", "--output", "marian", cwd=tmp_path)
    (tmp_path / "marian/halfpint.json").unlink()
    halfpint("import", "marian", "--output", "settings/imported", cwd=tmp_path)
    with project.config() as config:
        config["teacher"] = {"kind": "halfpint", "path": "imported", "beam": 1}
        config["distill"] = {"shards": 1}
        config["students"]["student"] = {"init_from": "imported", "train": {"updates": 2}}
        config |= {"finetune": {"updates": 2}, "shortlist": {"frequent": 400}}
    project.run("binarize")
    model = ModelFile.load(project.model("int8"))
    assert (model.architecture, model.target_language) == (theirs.architecture, "de")
    assert ModelFile.load(project.model("fp32")).shortlist is None
    assert np.array_equal(model.shortlist.union(theirs.shortlist).targets, model.shortlist.targets)


@pytest.fixture
def plan(tmp_path, models):
    project = Project.create(tmp_path)
    shutil.copy(models["fp32"], tmp_path / "settings/narrow")

    def make(**changes):
        with project.config() as config:
            config |= changes
        return Plan.make([project.config_file], {})

    return make


@pytest.mark.parametrize(
    ("target", "student", "key"),
    [
        ("ctranslate2", {}, "students.a.model.decoder: CTranslate2 has no SSRU"),
        ("bergamot", {"model": {"width": 96}}, "students.a.model.width: .* such as 128"),
        ("bergamot", {"model": {"feed_forward": 200}}, "students.a.model.feed_forward"),
        ("bergamot", {"init_from": "narrow"}, "students.a.init_from: .* width"),
    ],
)
def test_a_student_that_could_not_be_exported_is_refused_before_any_job(plan, target, student, key):
    with pytest.raises(HalfpintError, match=key):
        plan(students={"a": student}, export=[target])
    assert not plan(students={"a": student | {"export": []}}, export=[target]).config.exports


@pytest.mark.parametrize(
    ("choice", "expected"), [("auto", ["a"]), ("off", []), (True, ["a", "b"]), ({}, ["a", "b"])]
)
def test_a_students_own_export_wins_and_bergamot_brings_a_shortlist(plan, choice, expected):
    made = plan(students={"a": {}, "b": {"export": "marian"}}, export="bergamot", shortlist=choice)
    config = Plan.model_validate_json(made.model_dump_json()).config
    assert config.exports == [("a", "bergamot"), ("b", "marian")]
    assert config.shortlisted(8) == expected


def test_an_export_of_8_bits_is_refused_if_only_4_are_made():
    config = {
        "languages": {"source": "en", "target": "de"},
        "data": {"train": {"generated": "en-de"}},
    }
    with pytest.raises(HalfpintError, match=r"quantize\.bits: bergamot takes the 8-bit file"):
        Plan.make([], config | {"quantize": {"bits": 4}, "export": "bergamot"}, remember=False)
