"""Test runs with teachers and with existing models, through the real `snakemake`."""

import json
import re
import shutil

import numpy as np
import pytest

import pretrained
from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from helpers import halfpint, pairs, random_model, write_corpus
from programs import lookup_command
from project import AWKWARD_FOLDER, Project, kill_with_children, rules_in, wait_until

DISTILLING = {"translate_shard", "merge_shards"}


@pytest.fixture(scope="module")
def distilled(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("distilled"))
    mono = write_corpus(project.data, "mono", pairs(640)[440:])
    table, reverse = project.config_file.with_name("table"), [pair[::-1] for pair in pairs(640)]
    with project.config() as config:
        student = config["students"]["student"]
        config["data"]["mono"] = {
            side: f"{AWKWARD_FOLDER}/mono.{path[-2:]}" for side, path in mono.items()
        }
        config["teacher"] = {
            "kind": "train",
            "model": student["model"],
            "train": student["train"] | {"updates": 600, "validate_every": 600},
        }
        config["back_translation"] = {"kind": "command", "run": lookup_command(table, reverse)}
        config["distill"] = {"shards": 2, "closest_to_reference": True, "word_level": 0.3}
        student["train"]["updates"] = 20
        student |= {"augment": {"copies": 2}, "baseline": {"updates": 10}}
    project.output = project.run("all")
    return project


@pytest.fixture
def copy(distilled, tmp_path):
    return distilled.copy_to(tmp_path / "moved here")


def shorten(project, **changes):
    with project.config() as config:
        config["students"]["student"]["train"]["updates"] = 3
        config |= {"distill": {"shards": 1}} | changes
    return project


def test_the_summary_shows_the_teacher_and_the_baseline_beside_the_student(distilled):
    summary = distilled.summary()
    teacher, baseline, student, *_ = systems = summary["systems"]
    assert [system["stage"] for system in systems] == [
        "teacher",
        "baseline",
        "fp32",
        "ptq8",
        "int8",
    ]
    assert (teacher["model"], teacher["beam"]) == ("teacher/model.fp32.safetensors", 4)
    assert (baseline["parameters"], baseline["selected_update"]) == (student["parameters"], 10)
    source = (distilled.data / "test.en").read_text()
    translated = halfpint(
        "translate", "--model", distilled.results / teacher["model"], "--beam", 4, stdin=source
    )
    assert (
        distilled.results / teacher["tests"]["toy"]["translation"]
    ).read_text() == translated.stdout
    assert [counts["read"] for counts in summary["distilled"].values()] == [600, 200]
    for words in ("| teacher | teacher", "Of its 600 translations", "which had no teacher"):
        assert words in distilled.output


def test_the_student_learns_from_every_part_and_its_baseline_from_references(distilled):
    student, baseline = (
        json.loads((distilled.results / f"data/mixed/student/{stage}/mix.json").read_text())[
            "pairs"
        ]
        for stage in ("fp32", "baseline")
    )
    kept = {role: 2 * counts["kept"] for role, counts in distilled.summary()["distilled"].items()}
    assert (student, baseline) == ({"references": 800, **kept}, {"references": 800})


@pytest.mark.slow
def test_the_estimate_knows_the_jobs_and_the_files_sizes_and_leaves_nothing(distilled, copy):
    shutil.rmtree(copy.folder / "results")
    estimate = copy.ask("estimate", "--json")
    assert {path.name for path in copy.folder.iterdir()} == {"settings", ".snakemake"}
    assert len(estimate["model_bytes"]) == 6
    for path, size in estimate["model_bytes"].items():
        assert size == pytest.approx((distilled.results / path).stat().st_size, rel=0.02)
    stages = estimate["stages"]
    assert stages.keys() == rules_in(distilled.output)
    for rule, stage in stages.items():
        assert stage["jobs"] == distilled.output.count(f"rule {rule}:"), rule
    assert estimate["seconds"] > sum(stage["seconds"] for stage in stages.values()) > 0


@pytest.mark.slow
def test_merged_shards_are_deleted_and_come_back_from_their_journals(copy):
    assert not list(copy.results.glob("*/shards/*"))
    with copy.config() as config:
        config["distill"]["max_ratio"] = 2
    assert copy.run("distill").count("from the checkpoint") == 4


def test_a_moved_run_does_nothing_and_a_new_student_reruns_nothing_of_the_rest(copy):
    assert copy.planned() == set()
    with copy.config() as config:
        config["students"]["second"] = {}
    output = copy.run("--dry-run")
    assert "student=second" in output
    assert "student=student" not in output
    assert not [rule for rule in rules_in(output) if "teacher" in rule or rule in DISTILLING]


def test_a_beam_reruns_the_translating_and_no_teacher_or_baseline(copy):
    with copy.config() as config:
        config["teacher"]["beam"] = 2
    planned = copy.planned()
    assert planned >= {*DISTILLING, "test_teacher", "train_student"}
    assert not planned & {"train_teacher", "train_baseline"}


@pytest.mark.slow
def test_a_changed_test_set_repeats_no_translating_and_forcerun_does(copy):
    reference = copy.data / "test.de"
    reference.write_text(reference.read_text().replace(".", "!"))
    output = copy.run("distill")
    assert "tokens/s" not in output
    assert output.count("from the checkpoint") == 4
    output = copy.run("distill", "--forcerun", "translate_shard", "describe_teacher")
    assert (copy.results / "checkpoints/teacher.safetensors").exists()
    assert (output.count("lines translated"), output.count("from the checkpoint")) == (4, 0)


@pytest.mark.slow
def test_a_reverse_model_is_trained_with_its_sides_swapped(copy):
    with copy.config() as config:
        config["back_translation"] = config["teacher"]
    copy.run("teacher")
    reverse = Translator(copy.results / "back_translation/model.fp32.safetensors")
    assert reverse.model.source_language == "de"
    english, german = (
        [[*reverse.model.vocabulary.encode(line), 0] for line in side]
        for side in zip(*pairs(20), strict=True)
    )
    backwards, forwards = (
        np.concatenate(reverse.engine().log_probabilities(*sides, batch_size=20)).mean()
        for sides in [(german, english), (english, german)]
    )
    assert backwards > forwards + 1


@pytest.mark.slow
def test_existing_models_teach_lend_their_vocabulary_and_are_adapted_or_compressed(
    distilled, tmp_path
):
    project = Project.create(tmp_path / "first")
    shutil.copy(distilled.results / "teacher/model.fp32.safetensors", project.data / "old")
    random_model().binarized().save(project.data / "small")
    old, small = f"{AWKWARD_FOLDER}/old", f"{AWKWARD_FOLDER}/small"
    shorten(
        project,
        vocab={"from": old},
        teacher={"kind": "halfpint", "path": old},
        students={
            "student": {"train": {"updates": 2}},
            "adapted": {"init_from": small, "train": {"updates": 5}},
            "compressed": {"init_from": old, "train": {"updates": 0}},
        },
    )
    assert "learn_vocab" not in rules_in(project.run("student"))
    project.run("students/compressed/model.int8.safetensors")

    old, small = (ModelFile.load(project.data / name) for name in ("old", "small"))
    student, adapted, compressed = (
        ModelFile.load(project.results / f"students/{name}/model.fp32.safetensors")
        for name in ("student", "adapted", "compressed")
    )
    assert student.vocabulary.sha256 == old.vocabulary.sha256 != small.vocabulary.sha256
    assert (adapted.vocabulary.sha256, adapted.kind) == (small.vocabulary.sha256, "fp32")
    assert all((compressed.tensors[name] == tensor).all() for name, tensor in old.tensors.items())

    moved = project.copy_to(tmp_path / "second")
    assert moved.planned("student") == set()
    random_model(width=16).save(moved.data / "small")
    assert moved.planned("student") == {"copy_start", "mix_corpus", "train_student", "student"}


@pytest.mark.slow
def test_a_finetuned_huggingface_teacher_is_scored_with_its_licence(tmp_path):
    teacher = {"kind": "huggingface", "name": "tiny", "beam": 1, "train": {"updates": 2}}
    teacher["check"] = False  # Its weights are random.
    project = shorten(Project.create(tmp_path / "first"), teacher=teacher)
    for name, corpus in {"train": pairs(40)[4:], "valid": pairs(2), "test": pairs(4)[2:]}.items():
        write_corpus(project.data, name, corpus)
    pretrained.save("marian-multi", project.config_file.with_name("tiny"))
    assert "licence cc-by-4.0, fine-tuned" in project.run("all")
    system = project.summary()["systems"][0]
    assert (system["licence"], system["model"]) == ("cc-by-4.0", "teacher/finetuned")
    moved = project.copy_to(tmp_path / "second")
    for path in (moved.results / "teacher/finetuned").iterdir():
        path.touch()
    assert moved.planned() == set()


def test_a_failing_program_ends_the_run_with_its_stderr(tmp_path):
    teacher = {"kind": "command", "run": "echo 'out of' {credit} >&2; exit 7"}
    output = shorten(Project.create(tmp_path), teacher=teacher).run("distill", succeeds=False)
    ending = output.rpartition("Error in rule check_teacher")[2]
    assert re.search(r"\nerror: teacher\.run: .*status 7.*\n  out of \{credit\}", ending)
    assert "Traceback" not in output


@pytest.mark.slow
def test_a_kill_loses_only_the_shard_in_flight(tmp_path):
    run = "echo >> calls; test $(wc -l < calls) -ne 3 || sleep 600; sed s/^/Ja,/"
    teacher = {"kind": "command", "run": run, "check": False}
    project = shorten(Project.create(tmp_path), teacher=teacher, distill={"shards": 4})
    calls = project.config_file.with_name("calls")
    with project.started(
        "distill", "--resources", "one=1", "--set-resources", "translate_shard:one=1"
    ) as process:
        wait_until(lambda: calls.exists() and len(calls.read_text()) == 3)
        kill_with_children(process)
    assert "kept 400 of 400 translations" in project.run("distill")
    assert len(calls.read_text()) == 5

    with project.config() as config:
        config["teacher"]["revision"] = 2
    project.run("distill")
    assert len(calls.read_text()) == 9


@pytest.mark.slow
def test_translations_from_before_the_checks_stand_but_their_teacher_adds_none(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["teacher"] = {"kind": "command", "run": "cat", "check": False}
        config["distill"] = {"shards": 1}
    project.run("distill")
    journal = project.results / "checkpoints/teacher.shard1.jsonl"
    journal.write_text(re.sub(r', "crc32": \d+', "", journal.read_text()))
    shutil.rmtree(project.results / "records")
    with project.config() as config:
        del config["teacher"]["check"]
    assert "only this teacher's existing translations" in project.run("distill")
    counts = json.loads((project.results / "data/distilled/teacher.json").read_text())
    assert counts["kept"] == counts["read"] > 0

    with project.config() as config:
        config["teacher"]["run"] = "cat -"
    assert "a copy of the source" in project.run("distill", succeeds=False)
