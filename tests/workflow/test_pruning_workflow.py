"""Compress a parent: prune it, heal it on its own translations, and compare the two."""

import json

import pytest

import opus_mt
from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from halfpint.utils.files import read_json, write_lines
from helpers import halfpint, pairs, sentences
from project import Project

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

CUT = {"encoder_layers": 1, "decoder_layers": 1, "feed_forward": 32, "decoder": "ssru"}
TRAINING = {"updates": 60, "batch_tokens": 300, "checkpoint_every": 10}


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """Return a folder of transformers, with a model that has learned the demo's grammar."""
    folder = tmp_path_factory.mktemp("opus-mt-en-de")
    tokenizer, model = opus_mt.build(folder, init_std=0.05)
    opus_mt.train(tokenizer, model, pairs(1_500)[500:], updates=300)
    return opus_mt.save(tokenizer, model, folder)


@pytest.fixture
def project(parent, tmp_path):
    """Return a project that prunes the parent. It has a parallel corpus and its source text."""
    project = Project.create(tmp_path / "project")
    with project.config() as config:
        student = {"init_from": str(parent), "prune": CUT, "train": TRAINING}
        config |= {"students": {"student": student}, "distill": {"shards": 1}}
    return project


def use_source_text_alone(project):
    with project.config() as config:
        config["data"] = {"mono": {"source": config["data"]["train"][0]["source"]}}


def rows_of(project):
    return {(r["student"], r["stage"], r["dtype"]): r for r in project.summary()["systems"]}


def test_source_text_alone_gives_a_student_and_a_report_of_agreement(project):
    use_source_text_alone(project)
    project.run("all")
    rows = rows_of(project)
    original, rounded, student = (
        rows["student", *key] for key in (("parent", "fp32"), ("parent", "int8"), ("int8", "int8"))
    )
    assert len(rows) == 5
    assert original["tests"]["heldout"]["bleu"] == 100
    assert original["bytes"] > rounded["bytes"] > student["bytes"]
    assert original["licence"] == student["licence"] == "cc-by-4.0"
    architecture = ModelFile.load(project.model("int8")).architecture
    assert {key: getattr(architecture, key) for key in CUT} == CUT
    assert rows["student", "fp32", "fp32"]["selected_update"] > 0
    for name in ("report/summary.md", "report/index.html", "students/student/model.int8.md"):
        text = (project.results / name).read_text()
        assert "agreement" in text
        assert "cc-by-4.0" in text
    assert not project.planned("all")

    with project.config() as config:
        config["students"]["student"]["prune"] = CUT | {"feed_forward": 16}
    planned = project.planned("all")
    assert "prune_student" in planned
    assert not {"translate_shard", "translate_references", "round_parent"} & set(planned)


@pytest.mark.slow
def test_a_translation_memory_adapts_the_parent_before_it_is_cut(project):
    with project.config() as config:
        config["teacher"] = {"train": {"updates": 60, "batch_tokens": 300}}
        config["students"]["trimmed"] = config["students"]["student"] | {"prune": True}
        config["gates"] = {"max_teacher_bleu_loss": 100}
    assert {"train_teacher", "prune_student"} <= set(project.ask("estimate").split())
    project.run("all")
    rows, summary = rows_of(project), project.summary()
    assert rows["teacher", "teacher", "int8"]["selected_update"] > 0
    assert rows["trimmed", "parent", "fp32"]["model"] == rows["student", "parent", "fp32"]["model"]
    assert summary["agreement"] == {"validation": False, "tests": []}
    adapted, trimmed = (
        Translator(project.results / path).translate(sentences(440)[40:60])
        for path in ("teacher/model.fp32.safetensors", "students/trimmed/model.pruned.safetensors")
    )
    assert sum(map(str.__eq__, adapted, trimmed)) >= 18
    assert (project.results / "report/summary.md").read_text().count("| parent ") == 4


@pytest.mark.slow
def test_any_teacher_can_stand_in_for_references_for_a_new_student(project, parent, tmp_path):
    use_source_text_alone(project)
    assert halfpint("import", parent, "--output", tmp_path / "teacher").returncode == 0
    with project.config() as config:
        config["teacher"] = {"kind": "halfpint", "path": str(tmp_path / "teacher")}
        config["students"] = {"student": {"model": {"width": 32, "heads": 2}, "train": TRAINING}}
    assert "learn_vocab" in project.ask("estimate")
    project.run("all")
    assert rows_of(project)["teacher", "teacher", "fp32"]["tests"]["heldout"]["bleu"] == 100
    assert "agreement with the teacher" in project.summary()["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize("deploy", ["marian", "ctranslate2"])
def test_init_and_run_are_all_that_it_takes(parent, tmp_path, deploy):
    write_lines(tmp_path / "my-english.txt", sentences(300))
    options = ["--max-bytes", "700kB", "--deploy", deploy]
    result = halfpint("init", "--from", parent, "my-english.txt", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    short = json.dumps({"student": {"train": TRAINING}})
    result = halfpint("run", "--config", f"students={short}", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    results = tmp_path / "results/en-de"
    assert all(gate["passed"] for gate in read_json(results / "report/verdict.json")["gates"])
    assert read_json(results / "report/summary.json")["exports"][0]["target"] == deploy
