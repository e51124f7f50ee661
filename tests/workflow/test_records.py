"""Test that a run's folder gets the reruns that it needs, and that no finished model is lost."""

import json
import re
import shutil
import signal
import tarfile

import psutil
import pytest
from ruamel.yaml import YAML

from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.utils.files import read_json, sha256_of
from halfpint.utils.locks import acquire_lock
from helpers import BIN, FIXTURES, assert_one_clear_line, halfpint, pairs, write_corpus
from project import AWKWARD_FOLDER, Project, kill_with_children, rules_in, started, wait_until

TRAINING = "tokens/s"  # Only a job that really trains prints this.


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def stale(project):
    return {j["rule"]: j["why"] for j in project.ask("status", "--json") if j["state"] != "done"}


def test_a_record_holds_what_the_job_read_and_wrote(finished):
    record = read_json(finished.results / "records/clean_corpus.json")
    assert len(record["user_files"]) == 6
    training = read_json(finished.results / "records/train_student.student.json")
    assert training["settings"]["settings"]["train"]["updates"] == 150
    assert "vocab.spm" in training["inputs"]
    for path, state in (record["user_files"] | training["inputs"] | training["outputs"]).items():
        file = finished.results / path
        assert state == {"bytes": file.stat().st_size, "sha256": sha256_of(file)}


def test_a_copy_of_the_visible_files_reruns_what_changed_and_nothing_else(copy):
    shutil.rmtree(copy.results / ".snakemake")
    for path in sorted(copy.results.rglob("*"), reverse=True):  # The corpus ends up the newest.
        path.touch()
    assert copy.planned() == set()
    with copy.config() as config:
        config["vocab"]["size"] = 392
    assert stale(copy)["learn_vocab"] == "vocab.size changed"
    assert "clean_corpus" not in copy.planned() >= {"learn_vocab", "train_student"}


def test_deleted_and_damaged_files_are_rebuilt_without_training(finished, copy):
    (copy.results / "checkpoints/student/qat8.safetensors").unlink()
    copy.model("fp32").write_bytes(copy.model("fp32").read_bytes()[:1000])
    copy.model("int8").unlink()
    (copy.results / "data/cleaning.json").write_text("{")
    (copy.results / "students/student/translations/toy/ptq8.int8.txt").write_text("Ein\n")
    (copy.results / "records/learn_vocab.json").write_text("")
    (copy.results / ".snakemake/checksums.json").write_text("")
    (copy.results / "checkpoints/student/fp32.position.json").write_text("")
    reasons = stale(copy)
    assert reasons["binarize_student"] == "students/student/model.int8.safetensors is missing"
    assert "model.fp32.safetensors is damaged" in reasons["train_student"]

    output = copy.run("all")
    assert TRAINING not in output
    assert re.findall(r"resumed from update \d+", output) == ["resumed from update 150"]
    for pattern in ("students/student/*.safetensors", "students/student/translations/*/*"):
        for path in finished.results.glob(pattern):
            assert (copy.results / path.relative_to(finished.results)).read_bytes() == (
                path.read_bytes()
            )
    assert copy.summary() == finished.summary()  # Even the timings were not repeated.
    assert not (copy.results / "replaced").exists()


def test_a_replaced_model_is_kept_and_returns_after_an_interrupted_change(finished, copy):
    original_config = copy.config_file.read_text()
    write_corpus(copy.data, "news", pairs(41)[40:])  # Its one pair is a training pair.
    with copy.config() as config:
        news = {"source": f"{AWKWARD_FOLDER}/news.en", "target": f"{AWKWARD_FOLDER}/news.de"}
        config["data"]["test"]["news"] = news
        config["students"]["student"]["train"]["updates"] = 1_000_000
    old_checkpoint = copy.checkpoint().read_bytes()
    with copy.started("student") as process:
        wait_until(lambda: not copy.model("fp32").exists())
        wait_until(lambda: copy.checkpoint().with_suffix(".previous.safetensors").exists())
        wait_until(
            lambda: copy.checkpoint().exists() and copy.checkpoint().read_bytes() != old_checkpoint
        )
        kill_with_children(process)
        assert "`halfpint evaluate`" in process.stdout.read()
    (kept,) = copy.results.glob("replaced/train_student.student/*/*.safetensors")
    assert kept.read_bytes() == finished.model("fp32").read_bytes()
    assert str(kept.relative_to(copy.results)) in copy.ask("status")

    copy.config_file.write_text(original_config)
    assert TRAINING not in copy.run("binarize")
    for path in ("students/student/model.fp32.safetensors", "metrics/student/fp32/curves.jsonl"):
        assert (copy.results / path).read_bytes() == (finished.results / path).read_bytes()


@pytest.mark.slow
def test_a_forced_job_loses_no_model_and_one_that_never_started_loses_nothing(finished, copy):
    (record,) = copy.results.glob("records/finetune_student*")
    lock = copy.results / layout.job_lock(record.stem)
    forced = ["finetune", "--forcerun", "finetune_student"]
    with acquire_lock(lock, wait=False), copy.started(*forced) as process:
        wait_until(lambda: not copy.model("qat8").exists())
        kill_with_children(process)
    original_config = copy.config_file.read_text()
    with copy.config() as config:
        config["finetune"]["updates"] = 1
    copy.run(*forced)

    copy.config_file.write_text(original_config)
    assert "restored from replaced/" in copy.run("finetune")
    assert copy.model("qat8").read_bytes() == finished.model("qat8").read_bytes()
    with copy.config() as config:
        config["finetune"]["updates"] = 1
    assert "restored from replaced/" not in copy.run(*forced)


@pytest.mark.slow
def test_the_report_shows_the_checksum_of_a_file_that_cleans_to_the_same_text(copy):
    corpus = copy.data / "train.en"
    corpus.write_bytes(corpus.read_bytes().replace(b"\n", b"\r\n"))
    copy.run("corpus")
    assert rules_in(copy.run("all")) == {"write_page"}
    assert sha256_of(corpus) in (copy.results / "report/index.html").read_text()


@pytest.mark.slow
def test_files_added_to_an_export_cause_no_rerun_and_outlive_one(copy):
    with copy.config() as config:
        config["export"] = ["marian"]
    copy.run("export")
    added = [
        copy.results / "students/student/export/marian" / name for name in ("NOTES", ".git/HEAD")
    ]
    for path in added:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert not copy.planned("export")
    copy.run("export", "--forcerun", "export_student")
    assert [path.read_text() for path in added] == ["mine", "mine"]
    assert not (copy.results / "replaced").exists()


@pytest.mark.slow
def test_only_so_many_replaced_models_are_kept(finished, copy):
    with copy.config() as config:
        config["keep_replaced"] = 1
        config["students"]["student"]["train"]["updates"] = 2
    output = copy.halfpint_run("student").stdout
    (path,) = re.findall(r"^  (results/small/replaced/\S+)$", output, re.MULTILINE)
    assert (copy.folder / path).read_bytes() == finished.model("fp32").read_bytes()
    copy.model("fp32").write_bytes(own := copy.model("ptq8").read_bytes())  # Somebody's own.
    copy.halfpint_run("student")
    assert [path.read_bytes() for path in copy.results.glob("replaced/*/*/model.*")] == [own]


@pytest.mark.slow
def test_a_renamed_students_files_are_named_and_claim_nothing(copy):
    with copy.config() as config:
        config["students"] = {"renamed": config["students"]["student"]}
    shutil.copytree(copy.checkpoint().parent, copy.results / "checkpoints/renamed")
    assert re.search(r"warning: left over .*: students/student\. ", copy.run("all"))
    assert copy.model("int8").exists()
    assert not list(copy.results.glob("students/student/*.md"))
    assert "students/student." in copy.ask("status")


def test_data_that_changes_after_planning_is_noticed(tmp_path):
    project = Project.create(tmp_path)
    lock = project.results / ".snakemake/jobs/clean_corpus.lock"
    with acquire_lock(lock, wait=False) as held, project.started("corpus") as process:
        log = project.results / "logs/clean_corpus.log"
        wait_until(lambda: log.exists() and "waiting" in log.read_text())
        write_corpus(project.data, "train", pairs(300)[40:])
        held.close()
        assert re.search(r"error: .*train\.en has changed since", process.stdout.read())
        assert process.wait() == 1
    assert not (project.results / "records/clean_corpus.json").exists()


def test_status_and_a_dry_run_change_nothing(copy, tmp_path):
    shutil.rmtree(copy.results / ".snakemake")
    copy.model("int8").unlink()
    for project in (copy, Project.create(tmp_path / "new")):
        before = contents(project.folder)
        project.ask("status")
        assert "binarize_student" in project.planned()
        assert contents(project.folder) == before


def test_the_dry_run_executor_changes_nothing_in_the_runs_folder(copy):
    copy.model("int8").unlink()
    before = contents(copy.results)
    assert "binarize_student" in copy.run("--executor", "dryrun")
    assert contents(copy.results) == before


def test_sigterm_saves_and_stops_the_jobs(copy):
    with copy.config() as config:
        config["finetune"] |= {"updates": 1_000_000, "checkpoint_every": 1_000_000}
    command = [BIN / "halfpint", "run", "--configfile", copy.config_file]
    with started(command, copy.folder) as process:
        position = copy.results / "checkpoints/student/qat8.position.json"
        wait_until(lambda: read_json(position)["total"] == 1_000_000)
        jobs = process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        output = process.stdout.read()
        assert process.wait() != 0
    assert not psutil.wait_procs(jobs, timeout=0)[1]
    assert "Traceback" not in output
    assert "which is saved" in output
    assert re.search(r"finetune_student +student +stopped", copy.ask("status"))


def test_thousands_of_files_work(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["data"]["train"] = [
            write_corpus(tmp_path / "many", f"part-{number:060}", [pair])
            for number, pair in enumerate(pairs(1_040)[40:])
        ]
    assert "kept 1,000 of 1,000 pairs" in project.run("corpus")


def test_touch_accepts_the_files_as_they_are(copy):
    with copy.config() as config:
        config["seed"] = 2
    copy.run("--touch")
    assert stale(copy) == {}


@pytest.mark.parametrize("option", ["--dag", "--summary"])
def test_snakemakes_other_modes_work(copy, option):
    assert "student" in copy.run(option)


def test_a_target_may_follow_the_config_file(finished):
    arguments = ["--configfile", finished.config_file, "student", "vocab.spm", "-n"]
    assert "Nothing to be done" in halfpint("run", *arguments, cwd=finished.folder).stdout


def test_a_mistyped_key_in_a_pasted_job_gets_its_reason(tmp_path):
    settings = json.dumps({"seed": 1, "vocab": {"sise": 8}})
    assert_one_clear_line(halfpint("vocab", "--settings", settings), "vocab.sise", "mean size?")
    assert_one_clear_line(halfpint("vocab", "--settings", "{"), "--settings: this is not JSON")


@pytest.fixture
def released(tmp_path):
    """Return a finished run from before job records. It has no checkpoints to fall back on."""
    with tarfile.open(FIXTURES / "run-before-records.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path)
    project.config_file, project.results = tmp_path / "config.yaml", tmp_path / "results/old"
    return project


def test_a_run_from_before_records_is_adopted_whole(released):
    assert stale(released) == {}
    assert "Nothing to be done" in released.run("all")
    shutil.rmtree(released.results / ".snakemake")
    (released.results / "report/index.html").unlink()
    assert rules_in(released.run("all")) == {"write_page", "check_gates"}


def test_in_an_older_run_only_a_new_student_gets_the_new_defaults(released):
    config = YAML().load(released.config_file)
    config["students"]["newer"] = config["students"]["student"]
    YAML().dump(config, released.config_file)
    assert rules_in(released.run("student")) - {"student"} == {
        "mix_corpus",
        "align_mix",
        "train_student",
    }
    (released.results / layout.LEGACY_STUDENTS).unlink()  # Their records tell them apart, too.
    assert released.planned("student") == set()
    for student, is_guided in [("student", False), ("newer", True)]:
        model = ModelFile.load(released.results / layout.model(student, "fp32"))
        assert model.guided_alignment == is_guided


def test_a_new_run_that_lost_its_list_of_legacy_students_has_none(copy):
    (copy.results / layout.LEGACY_STUDENTS).unlink()
    assert stale(copy) == {}


@pytest.mark.slow
def test_adoption_notices_damage_and_keeps_a_model_whose_settings_have_changed(released):
    (released.results / "students/student/model.ptq8.safetensors").write_bytes(b"")
    assert "is damaged" in stale(released)["round_student"]
    original = released.config_file.read_text()
    released.config_file.write_text(original.replace("{updates: 1}", "{updates: 2}"))
    assert stale(released)["finetune_student"] == "finetune.updates changed"
    released.run("finetune")
    released.config_file.write_text(original)
    assert "restored from replaced/" in released.run("finetune")
