"""Test a bidirectional run with pre-training and an ensemble, through the real `snakemake`."""

import json

import pytest

from halfpint import HalfpintError, Translator
from halfpint.formats.curves import read_points
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.scoring import Scorer
from halfpint.utils.files import read_lines, write_tsv
from helpers import halfpint, pairs, write_corpus
from project import AWKWARD_FOLDER, Project, kill_with_children, wait_until

SHAPE = "64-2-64-1-1-ssru-relu.9097c307"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("bidirectional"))
    write_corpus(project.data, "mono", pairs(640)[440:])
    with project.config() as config:
        student = config["students"]["student"]
        student["pretrain"] = {
            "updates": 60,
            "batch_tokens": 300,
            "validate_every": 20,
            "checkpoint_every": 5,
        }
        student["train"] |= {"updates": 200, "validate_every": 200, "checkpoint_every": 200}
        student["train"] |= {"learning_rate": 0.01, "dropout": 0}
        config["languages"]["both_directions"] = True
        config["data"]["mono"] = {"target": f"{AWKWARD_FOLDER}/mono.de"}
        config["teacher"] = student | {"kind": "train", "ensemble": 2, "check": False}
        config["distill"] = {"shards": 1}
    project.output = project.run("all")
    return project


@pytest.fixture
def copy(finished, tmp_path):
    return finished.copy_to(tmp_path / "moved here")


def test_models_of_one_shape_start_from_one_pretraining_whose_curves_are_shown(finished):
    results = finished.results
    assert [path.name for path in (results / "pretrained").iterdir()] == [SHAPE]
    for job in ("train_teacher", "train_teacher.member2", "train_student.student"):
        record = json.loads((results / f"records/{job}.json").read_text())
        assert f"pretrained/{SHAPE}/model.fp32.safetensors" in record["inputs"]
    points = read_points(results / f"metrics/pretrained/{SHAPE}/denoising")
    losses = [point["validation_loss"] for point in points if "validation_loss" in point]
    assert len(losses) == 3
    assert losses == sorted(losses, reverse=True)
    page = (results / "report/index.html").read_text()
    for name in (f"pretrained, {SHAPE}, denoising", "teacher.member2"):
        assert f"Training curves of {name}" in page


def test_one_student_translates_both_ways_as_the_report_scores_it(finished):
    summary, english, german = finished.summary(), *zip(*pairs(440)[20:40], strict=True)
    translator = Translator(finished.model("int8"))
    for test, target, sources, references in (
        ("toy", "de", english, german),
        ("toy+to-en", "en", german, english),
    ):
        hypotheses, scorer = translator.translate(sources, to=target), Scorer(references, target)
        assert summary["systems"][-1]["tests"][test]["chrf"] == scorer.scores(hypotheses)["chrf"]
        for system in summary["systems"]:  # These learn little, but they do write the language.
            lines = list(read_lines(finished.results / system["tests"][test]["translation"]))
            assert scorer.scores(lines)["chrf"] > Scorer(sources, target).scores(lines)["chrf"]
    assert "# small: en to de and back" in finished.output
    assert finished.output.count(".safetensors --to de") == 1
    assert "--to de" in finished.model("int8").with_suffix(".md").read_text()


def test_a_model_with_two_targets_asks_for_one(finished):
    result = halfpint("translate", "--model", finished.model("int8"), stdin="The dog runs.\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert (
        "has two target languages, en and de. Choose its target with `translate --to`"
        in result.stderr
    )
    with pytest.raises(HalfpintError, match="does not translate into fr, but into"):
        Translator(finished.model("int8")).translate(["a"], to="fr")
    model = ModelFile.load(finished.model("int8")).for_target("en-GB")
    assert (model.source_language, model.vocabulary.tag) == ("de", ">>en<<")


def test_evaluate_takes_the_direction_from_the_file_or_asks_for_it(finished, tmp_path):
    model, tests = finished.model("int8"), finished.results / "data/test"
    write_tsv(tmp_path / "toy.de-en.tsv", [pair[::-1] for pair in pairs(440)[20:40]])
    result = halfpint(
        "evaluate", "--model", model, "--source", tmp_path / "toy.de-en.tsv", "--format", "json"
    )
    expected = finished.summary()["systems"][-1]["tests"]["toy+to-en"]["chrf"]
    assert json.loads(result.stdout)["systems"][0]["chrf"] == expected
    files = ["--source", tests / "toy.source.txt", "--reference", tests / "toy.reference.txt"]
    assert "as in --languages en de" in halfpint("evaluate", "--model", model, *files).stderr


def test_one_ensemble_teaches_and_back_translates(finished):
    summary, results = finished.summary(), finished.results
    members = [results / f"teacher/{name}.fp32.safetensors" for name in ("model", "member2")]
    assert members[0].read_bytes() != members[1].read_bytes()
    assert summary["systems"][0]["bytes"] == sum(path.stat().st_size for path in members)
    assert summary["teachers"]["teacher"] == summary["teachers"]["back_translation"]
    assert [counts["read"] for counts in summary["distilled"].values()] == [400, 600]
    mix = json.loads((results / "data/mixed/student/fp32/mix.json").read_text())["pairs"]
    kept = {role: 2 * counts["kept"] for role, counts in summary["distilled"].items()}
    assert mix == {"references": 800, **kept}


def test_a_change_to_train_or_a_new_student_repeats_no_pretraining(copy):
    with copy.config() as config:
        config["students"]["student"]["train"]["updates"] = 10
        config["students"] = {"first": config["students"]["student"]} | config["students"]
        config["teacher"]["ensemble"] = 3
    trainings = {rule for rule in copy.planned("all") if "train" in rule}
    assert trainings == {"train_student", "train_ensemble_member"}


@pytest.mark.slow
def test_a_killed_pretraining_resumes_to_the_same_bytes(copy):
    with copy.config() as config:
        for user in (config["teacher"], config["students"]["student"]):
            user["pretrain"]["updates"] = 600
    copy.run("pretrain")
    (name,) = {path.name for path in (copy.results / "pretrained").iterdir()} - {SHAPE}
    model = copy.results / f"pretrained/{name}/model.fp32.safetensors"
    checkpoint = copy.results / f"checkpoints/pretrained/{name}/denoising.safetensors"
    expected = model.read_bytes()
    for path in (model, *checkpoint.parent.iterdir()):
        path.unlink()
    with copy.started("pretrain", "--forcerun", "pretrain_model") as process:
        wait_until(checkpoint.exists)
        kill_with_children(process)
    copy.run("pretrain")
    assert "resumed from update" in (copy.results / f"logs/pretrain_model.{name}.log").read_text()
    assert model.read_bytes() == expected


@pytest.mark.slow
def test_estimate_knows_every_job(finished):
    stages = finished.ask("estimate", "--json")["stages"]
    for rule in ("encode_text", "pretrain_model", "encode_both_ways", "train_ensemble_member"):
        assert stages[rule]["seconds"] > 0


@pytest.mark.slow
def test_a_shortlist_augmentation_and_exports_serve_both_directions(copy):
    import transformers

    with copy.config() as config:
        config |= {"shortlist": True, "export": ["huggingface"], "quantize": {"bits": [8, 4]}}
        config["distill"] |= {
            "word_level": 0.2,
            "closest_to_reference": True,
            "back_translations": 0.1,
        }
        student = config["students"]["student"]
        student |= {"augment": {"copies": 2}, "baseline": {"updates": 10}}
        student["model"]["decoder"] = "attention"
    copy.run("all")
    folder = copy.results / "students/student/export/huggingface"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    for line, target in zip(pairs(440)[50], ("de", "en"), strict=True):
        ids = model.generate(**tokenizer(f">>{target}<< {line}", return_tensors="pt"), num_beams=1)
        expected = Translator(copy.model("fp32")).translate([line], to=target)
        assert tokenizer.batch_decode(ids, skip_special_tokens=True) == expected
    result = halfpint(
        "export",
        "--to",
        "marian",
        "--model",
        copy.model("fp32"),
        "--output",
        copy.folder / "marian",
    )
    assert "which is bidirectional" in result.stderr
    files = ["--source", copy.data / "test.de", "--reference", copy.data / "test.en"]
    result = halfpint("evaluate", "--model", copy.model("int8"), *files, "--format", "json")
    row = next(row for row in copy.summary()["systems"] if row["stage"] == "int8")
    assert json.loads(result.stdout)["systems"][0]["bleu"] == row["tests"]["toy+to-en"]["bleu"]
