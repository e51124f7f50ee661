"""Test how a config chooses a model family, and what is refused for each before any job."""

import json

import pytest

from halfpint import HalfpintError
from halfpint.config.defaults import recipe_for
from halfpint.config.training import Model, TrainSettings
from halfpint.pipeline.plan import Plan
from helpers import halfpint, pairs, random_dag, write_corpus

DAG = {"type": "dag"}
LANGUAGES = {"source": "en", "target": "de"}


@pytest.fixture
def plan(tmp_path):
    random_dag(2).save(tmp_path / "dag.safetensors")
    files = {side: str(path) for side, path in write_corpus(tmp_path, "a", pairs(9)).items()}

    def make_plan(student=None, **keys):
        config = {"languages": LANGUAGES, "data": {"train": files}}
        config["students"] = {"nar": student or {"model": DAG}}
        (tmp_path / "config.yaml").write_text(json.dumps(config | keys))
        return Plan.make([tmp_path / "config.yaml"], {}, write_caches=False)

    return make_plan


def test_a_dag_takes_a_preset_but_not_its_ssru():
    architecture = Model(type="dag", preset="tiny").architecture(4_000, "micro")
    assert (architecture.width, architecture.decoder, architecture.upsample) == (
        256,
        "attention",
        3,
    )
    assert architecture.to_header()["type"] == "dag"


def test_naming_the_default_type_changes_nothing():
    assert Model(type="transformer").model_dump(exclude_defaults=True) == {}
    assert Model(type="transformer").architecture(4_000, "tiny").width == 256


@pytest.mark.parametrize(
    ("student", "keys", "message"),
    [
        ({"model": DAG | {"upsample": 9}}, {}, "upsample must be a whole number from 1 to 8"),
        ({"model": DAG | {"decoder": "ssru"}}, {}, "it has decoder: attention"),
        ({"model": {"upsample": 3}}, {}, "only a model of type dag has upsample"),
        ({"train": {"glancing": 0.5}}, {}, "nar.train.glancing: only a model of type dag"),
        ({"model": DAG, "train": {"r_drop": 5}}, {}, "students.nar.train.r_drop: a DAG"),
        ({"model": DAG, "pretrain": {"label_smoothing": 0.1}}, {}, "pretrain.label_smoothing"),
        ({"model": DAG, "train": {"guided_alignment": 0.1}}, {}, "train.guided_alignment: a DAG"),
        (None, {"finetune": {"guided_alignment": 0.1}}, "It belongs to a student"),
        (None, {"finetune": {"label_smoothing": 0.1}}, "^finetune.label_smoothing: a DAG"),
        (None, {"teacher": {"kind": "train", "model": DAG}}, "teacher.model.type: a DAG"),
        (None, {"teacher": {"kind": "train"}, "distill": {"word_level": 0.5}}, "word_level: a DAG"),
        (
            {"model": {}},
            {
                "teacher": {"kind": "halfpint", "path": "dag.safetensors"},
                "distill": {"word_level": 0.5},
            },
            "distill.word_level: a DAG",
        ),
        ({"init_from": "dag.safetensors", "prune": True}, {}, "nar.prune: a DAG cannot be pruned"),
        ({"init_from": "dag.safetensors"}, {"export": "marian"}, "nar.init_from: only halfpint's"),
        (
            {"init_from": "dag.safetensors"},
            {"teacher": {"kind": "parent", "train": {"glancing": 0.3, "r_drop": 1}}},
            "teacher.train.r_drop: a DAG",
        ),
        *(
            (None, {"export": target}, f"nar.model.type: only halfpint's .* remove {target} from")
            for target in ("bergamot", "ctranslate2", "huggingface", "marian")
        ),
    ],
)
def test_what_a_family_cannot_do_is_refused(plan, student, keys, message):
    with pytest.raises(HalfpintError, match=message):
        plan(student, **keys)


def test_a_student_keeps_its_parents_family_and_upsampling(plan):
    student = {"init_from": "dag.safetensors", "model": DAG, "train": {"glancing": 0.2}}
    assert plan(student).parent_of("nar").architecture.upsample == 2


def test_each_family_takes_its_own_keys_of_a_shared_fine_tune(plan):
    finetune = {"label_smoothing": 0.2, "glancing": 0.3}
    plan(students={"nar": {"model": DAG}, "ar": {}}, finetune=finetune)

    def keys(model, **settings):
        settings = TrainSettings(languages=LANGUAGES, **settings)
        recipe = recipe_for(settings, Model(**model).architecture(4_000, "micro"), 10**6)
        return recipe.label_smoothing, recipe.glancing

    assert (keys({}, finetune=finetune), keys(DAG, finetune=finetune)) == ((0.2, None), (0, 0.3))
    assert (keys(DAG), keys(DAG, finetune={})) == ((0, 0.5), (0, 0.1))


@pytest.mark.parametrize(
    "command", [["export", "--to", "marian", "--output", "out", "--model"], ["init", "a", "--from"]]
)
def test_commands_refuse_a_dag_with_the_reason(tmp_path, command):
    random_dag().save(tmp_path / "dag")
    result = halfpint(*command, "dag", cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "a DAG" in result.stderr
