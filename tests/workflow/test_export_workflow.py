"""Test shortlists, exports and imported models in a run, through the real `snakemake`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from halfpint.formats.model_file import ModelFile
from helpers import halfpint, random_model, random_shortlist


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    project = finished.copy_to(tmp_path_factory.mktemp("exported") / "copy")
    with project.config() as config:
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
        reimported, original = (
            ModelFile.load(exported.folder / "back"),
            ModelFile.load(exported.model(stage)),
        )
        for name in original.architecture.shapes():
            assert (reimported.tensors[name] == original.tensors[name]).all()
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


@pytest.mark.slow
def test_an_imported_model_teaches_and_is_trained_on_like_any_other(copy):
    project, folder = copy, copy.folder
    imported_model = replace(random_model(activation="swish"), shortlist=random_shortlist())
    imported_model.save(folder / "original")
    halfpint("export", "--model", "original", "--to", "marian", "--output", "marian", cwd=folder)
    (folder / "marian/halfpint.json").unlink()
    halfpint("import", "marian", "--output", "settings/imported", cwd=folder)
    with project.config() as config:
        config["teacher"] = {"kind": "halfpint", "path": "imported", "beam": 1, "check": False}
        config["distill"] = {"shards": 1}
        config["students"]["student"] = {"init_from": "imported", "train": {"updates": 2}}
        config |= {"finetune": {"updates": 2}, "shortlist": {"frequent": 400}}
    project.run("binarize")
    model = ModelFile.load(project.model("int8"))
    assert (model.architecture, model.target_language) == (imported_model.architecture, "de")
    assert ModelFile.load(project.model("fp32")).shortlist is None
    assert np.array_equal(
        model.shortlist.union(imported_model.shortlist).targets, model.shortlist.targets
    )
