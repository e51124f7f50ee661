"""Take a DAG student through the whole chain, beside a transformer, with the real `snakemake`."""

import json

import pytest

from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from helpers import halfpint, pairs, write_corpus
from project import AWKWARD_FOLDER, Project, kill_with_children, wait_until


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("dag"))
    write_corpus(
        project.data, "terse", [("The dog runs.", "Der Qzxjwqpzjxkqvzjx vyxqzjqpxwzkjqvx.")]
    )
    with project.config() as config:
        terse = {"source": f"{AWKWARD_FOLDER}/terse.en", "target": f"{AWKWARD_FOLDER}/terse.de"}
        config["data"]["train"].append(terse)
        student = config["students"]["student"]
        config["students"]["ssru"] = {"model": dict(student["model"]), "train": {"updates": 5}}
        student["model"] |= {"type": "dag", "upsample": 2}
        student["train"] |= {"updates": 250, "validate_every": 125, "learning_rate": 0.01}
        config |= {"shortlist": True, "quantize": {"bits": [8, 4]}}
    project.output = project.run("all")
    return project


def test_it_learns_and_is_reported_beside_the_transformer(finished):
    rows = {(row["student"], row["stage"]): row for row in finished.summary()["systems"]}
    for stage in ("fp32", "ptq8", "int8", "ptq4", "int4"):
        chrf = [rows[name, stage]["tests"]["toy"]["chrf"] for name in ("student", "ssru")]
        assert chrf[0] > max(30, chrf[1])
    assert [rows[name, "int8"]["type"] for name in ("student", "ssru")] == ["dag", "transformer"]
    model = ModelFile.load(finished.model("int4"))
    assert (model.format_version, model.architecture.upsample) == (5, 2)


def test_a_target_that_is_longer_than_its_graph_is_reported(finished):
    log = (finished.results / "logs/train_student.student.log").read_text()
    for text in (log, (finished.results / "report/index.html").read_text()):
        assert "1 of 401 pairs" in text


@pytest.mark.parametrize("dtype", ["fp32", "bf16", "int8"])
def test_both_engines_translate_it_in_every_dtype(finished, dtype):
    lines = [source for source, _ in pairs(40)]
    for beam in (1, 2):
        native, reference = (
            Translator(finished.model("int8"), dtype, engine).translate(lines, beam=beam)
            for engine in ("native", "torch")
        )
        equal = sum(a == b for a, b in zip(native, reference, strict=True))
        assert equal >= (39 if dtype == "fp32" else 30)


def test_the_command_gives_an_n_best_list(finished):
    options = ["--model", finished.model("int8"), "--beam", "3", "--n-best"]
    result = halfpint("translate", *options, stdin=f"{pairs(1)[0][0]}\n")
    assert 2 <= len(json.loads(result.stdout)["n_best"]) <= 3


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_bytes(finished, tmp_path):
    copy = finished.copy_to(tmp_path / "copy")
    for path in (copy.model("fp32"), *copy.checkpoint().parent.glob("fp32*")):
        path.unlink()
    with copy.started("student") as process:
        wait_until(copy.checkpoint().exists)
        kill_with_children(process)
    copy.run("student")
    assert "resumed from update" in (copy.results / "logs/train_student.student.log").read_text()
    assert copy.model("fp32").read_bytes() == finished.model("fp32").read_bytes()


@pytest.mark.slow
def test_estimate_knows_its_jobs_and_its_size(finished):
    estimate = finished.ask("estimate", "--json")
    assert all(stage["seconds"] > 0 for stage in estimate["stages"].values())
    assert estimate["stages"]["train_student"]["jobs"] == 2


@pytest.mark.slow
def test_it_is_pretrained_and_distilled_in_both_directions(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        student = config["students"]["student"]
        config["teacher"] = {"kind": "train", "check": False, **student}
        student["model"] = student["model"] | {"type": "dag"}
        student |= {"pretrain": {"updates": 10}, "augment": {"copies": 1}, "baseline": True}
        config["languages"]["both_directions"] = True
        config["distill"] = {"shards": 1}
    project.run("all")
    assert project.summary()["systems"][-1]["tests"].keys() == {"toy", "toy+to-en"}
    assert ModelFile.load(project.model("int8")).architecture.type == "dag"
