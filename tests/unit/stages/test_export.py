"""Test which exports are planned, and which are refused before any job."""

import shutil

import pytest

from halfpint import HalfpintError
from halfpint.pipeline.plan import Plan
from project import Project


@pytest.fixture
def plan(tmp_path, models, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
def test_a_students_export_overrides_the_runs_and_bergamot_brings_a_shortlist(
    plan, choice, expected
):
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
        Plan.make([], config | {"quantize": {"bits": 4}, "export": "bergamot"}, write_caches=False)
