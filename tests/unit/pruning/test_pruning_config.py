"""Check the config of a run that has a parent, or no references."""

import json

import pytest

from halfpint import HalfpintError
from halfpint.pipeline.job import planned_jobs
from halfpint.pipeline.plan import Plan
from helpers import random_model

SOURCE_TEXT = {"mono": {"source": "a.en"}}
PARALLEL = {"train": {"source": "a.en", "target": "a.de"}}
PRUNED = {"init_from": "parent", "prune": {"decoder_layers": 1}}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("parent", "other"):
        random_model(feed_forward=8 * len(name)).save(tmp_path / name)
    for name in ("a.en", "a.de"):
        (tmp_path / name).write_text("text\n")

    def plan(student, data=SOURCE_TEXT, **keys):
        config = {"languages": {"source": "en", "target": "de"}, "data": data}
        (tmp_path / "run.yaml").write_text(json.dumps(config | {"students": {"a": student}} | keys))
        return Plan.make([tmp_path / "run.yaml"], {}, write_caches=False)

    return plan


@pytest.mark.parametrize(
    ("student", "data", "teacher", "rules"),
    [
        (PRUNED, SOURCE_TEXT, None, {"translate_shard", "translate_references"}),
        ({"init_from": "parent"}, SOURCE_TEXT, None, {"translate_shard", "translate_references"}),
        (
            PRUNED,
            SOURCE_TEXT | {"valid": PARALLEL["train"], "test": {"t": PARALLEL["train"]}},
            None,
            {"translate_shard"},
        ),
        (PRUNED, PARALLEL, None, {"translate_shard", "train_teacher"}),
        (PRUNED, PARALLEL, {"train": False}, {"translate_shard"}),
        (PRUNED, PARALLEL, {"kind": "none"}, set()),
        ({"init_from": "parent"}, PARALLEL, None, set()),  # A plain fine-tune gets no teacher.
    ],
)
def test_the_parent_teaches_where_it_must(plan, student, data, teacher, rules):
    jobs = planned_jobs(plan(student, data, **({"teacher": teacher} if teacher else {})))
    assert {job.rule for job in jobs} & {
        "translate_shard",
        "translate_references",
        "train_teacher",
    } == rules


def test_two_paths_to_one_file_are_one_parent(plan, tmp_path):
    (tmp_path / "folder").mkdir()
    students = {"a": PRUNED, "b": PRUNED | {"init_from": "folder/../parent"}}
    assert plan({}, students=students).config.parent_students == ["a", "b"]


@pytest.mark.parametrize(
    ("student", "keys", "words"),
    [
        ({}, {}, "data.train: is required"),
        ({"prune": True}, {"data": PARALLEL}, "students.a.prune: it cuts down a trained model"),
        (PRUNED | {"model": {"heads": 1}}, {}, "students.a.model: prune gives"),
        (PRUNED | {"prune": {"heads": 3}}, {}, "students.a.prune.heads: the parent has only 2"),
        (PRUNED | {"baseline": True}, {}, "students.a.baseline: this needs a parallel corpus"),
        (PRUNED | {"init_from": "a.en"}, {}, "students.a.init_from: "),
        (PRUNED, {"distill": {"word_level": 0.5}}, "distill.word_level"),
        (PRUNED, {"languages": {"source": "fr", "target": "de"}}, "en to de, not fr to de"),
        (PRUNED, {"gates": {"max_bytes": 1000}}, "Cut more with students.a.prune"),
        (PRUNED, {"export": ["bergamot"]}, "students.a.prune: Bergamot"),
        (
            {},
            {"students": {"a": PRUNED, "b": PRUNED | {"init_from": "other"}}},
            "different parents",
        ),
    ],
)
def test_a_run_that_cannot_work_is_refused_by_its_key(plan, student, keys, words):
    with pytest.raises(HalfpintError, match=words):
        plan(student, **keys)
