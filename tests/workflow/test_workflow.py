"""Test the workflow's promises, through the real `snakemake`."""

import os
import re

import psutil
import pytest

from halfpint.formats.model_file import ModelFile
from halfpint.utils.files import sha256_of
from halfpint.utils.hardware import available_cores
from helpers import BIN, environment, halfpint
from project import Project, kill_with_children, rules_in, wait_until

VARIANTS = ("fp32", "qat8", "ptq8", "int8")
EVALUATION = {"translate_test_set", "time_system", "write_report", "write_page"}


def assert_same_models(first, second, variants=VARIANTS):
    for variant in variants:
        assert first.model(variant).read_bytes() == second.model(variant).read_bytes(), variant


def test_summary_describes_every_system(finished):
    summary = finished.summary()
    rows = [(system["stage"], system["dtype"]) for system in summary["systems"]]
    assert rows == [("fp32", "fp32"), ("ptq8", "int8"), ("int8", "int8")]
    assert summary["cpu"]
    assert summary["kernel"]
    for system in summary["systems"]:
        model = finished.results / system["model"]
        assert system["engine"] == "native"
        assert system["bytes"] == model.stat().st_size
        assert system["selected_update"] == ModelFile.load(model).selected_update
        assert 0 < system["latency_ms"]["p50"] <= system["latency_ms"]["p95"]
        assert min(system["words_per_second"], system["peak_memory_mb"]) > 0
        scores = system["tests"]["toy"]
        assert "tok:13a" in scores["bleu_signature"]
        source = (finished.data / "test.en").read_text()
        translated = halfpint("translate", "--model", model, stdin=source).stdout
        assert (finished.results / scores["translation"]).read_text() == translated
        assert (finished.results / scores["reference"]).read_text() == (
            finished.data / "test.de"
        ).read_text()
    assert "the fine-tune kept update" in (finished.results / "report/summary.md").read_text()


def test_paths_stay_text(finished):
    assert not list(finished.folder.rglob("pwned"))


def test_jobs_never_use_more_threads_than_the_machine_has(finished):
    threads = [sum(job[1] for job in jobs) for jobs in finished.samples]
    assert 1 <= max(threads) <= available_cores()


def test_each_system_is_timed_alone(finished):
    timed = [jobs for jobs in finished.samples if any(job[0] == "time" for job in jobs)]
    assert timed
    assert all(len(jobs) == 1 for jobs in timed)


def test_a_second_run_does_nothing_even_in_a_copied_folder(finished, copy):
    assert "Nothing to be done" in finished.second_output
    assert "Nothing to be done" in copy.run("all")


@pytest.mark.slow
def test_a_finetune_key_reruns_the_finetune_and_what_follows(finished, copy):
    with copy.config() as config:
        config["finetune"]["updates"] = 4
    status = copy.ask("status")
    assert re.search(r"train_student +student +done\n", status)
    assert re.search(r"finetune_student +student +stale +finetune.updates changed\n", status)
    assert re.search(r"binarize_student +student +stale +it follows finetune_student\n", status)
    output = copy.run("all")
    assert rules_in(output) == {"finetune_student", "binarize_student", *EVALUATION}
    assert "update 4/4" in output
    assert "translate --model results/small/students/student/model.int8.safetensors" in output
    assert_same_models(finished, copy, ["fp32"])


@pytest.mark.slow
def test_an_evaluate_key_trains_nothing(copy):
    with copy.config() as config:
        config["evaluate"] |= {"beam": 2}
    assert rules_in(copy.run("all")) == EVALUATION
    assert {system["beam"] for system in copy.summary()["systems"]} == {2}


def test_a_new_student_leaves_the_other_alone(copy):
    with copy.config() as config:
        config["students"]["second"] = config["students"]["student"]
    output = copy.run("--dry-run")
    assert "student=second" in output
    assert "student=student" not in output


@pytest.mark.slow
def test_touch_reruns_nothing_and_changed_data_reruns_all(copy):
    for path in [*copy.data.iterdir(), copy.config_file, copy.results / "data/train.tsv.gz"]:
        path.touch()
    assert copy.planned() == set()
    corpus = copy.data / "train.de"
    corpus.write_text(corpus.read_text().replace("Hund", "Wolf"))
    assert copy.planned() >= {"clean_corpus", "learn_vocab", "train_student", "write_report"}
    assert copy.ask("status", "--json")[0]["why"] == "data.train[0].target changed"


@pytest.mark.slow
def test_a_changed_test_set_repeats_no_training_and_forcerun_does(finished, copy):
    reference = copy.data / "test.de"
    reference.write_text(reference.read_text().replace(".", "!"))
    output = copy.run("student")
    assert "unchanged: its settings and inputs are as before" in output
    assert "tokens/s" not in output

    output = copy.run("student", "--forcerun", "train_student")
    assert "resumed" not in output
    assert "update 150/150" in output
    assert_same_models(finished, copy, ["fp32"])


@pytest.mark.slow
def test_a_second_clean_run_in_shards_gives_the_same_bytes_and_leaves_none(finished, tmp_path):
    second = Project.create(tmp_path / "second")
    with second.config() as config:
        config["data"]["shards"] = 2
    assert rules_in(second.run("binarize")) >= {"split_corpus", "clean_shard", "encode_shard"}
    assert_same_models(finished, second)
    for file in ("data/train.tsv.gz", "vocab.spm"):
        assert (second.results / file).read_bytes() == (finished.results / file).read_bytes()
    assert not list(second.results.glob("data/shards/*"))

    moved = second.copy_to(tmp_path / "moved")
    for path in (moved.results / "vocab.spm", moved.results / "data/cleaning.json"):
        path.touch()
    assert moved.planned("binarize") == set()
    with moved.config() as config:
        config["vocab"]["size"] = 392
    assert "clean_shard" not in moved.planned("binarize") >= {"encode_shard"}
    with moved.config() as config:
        config["data"]["clean"] = {"max_words": 9}
    assert "clean_shard" in moved.planned("binarize")


def test_training_resumes_after_kill_9_and_ends_with_the_same_bytes(finished, tmp_path):
    project = Project.create(tmp_path)
    with project.started("binarize") as process:
        wait_until(project.checkpoint().exists)
        kill_with_children(process)
        assert "update 1/150" in process.stdout.read()  # Progress was not held back in a buffer.
    assert not project.model("fp32").exists()
    assert re.search(r"train_student +student +stopped +near update", project.ask("status"))

    torn = project.checkpoint().with_name(".fp32.safetensors.1.partial")
    torn.touch()
    resumed = re.search(r"resumed from update (\d+)", project.halfpint_run("binarize").stdout)
    assert 0 < int(resumed[1]) < 150
    assert not torn.exists()
    assert_same_models(finished, project)


def test_the_console_says_when_there_is_nothing_to_do(copy):
    result = copy.halfpint_run()
    assert (result.returncode, result.stdout) == (0, "")
    assert re.fullmatch("Nothing to be done .*\n", result.stderr)


def test_a_terminal_gets_a_progress_bar_with_the_time_left(copy):
    with copy.config() as config:
        config["finetune"]["updates"] = 1_000_000
    terminal, screen = os.openpty()
    command = [BIN / "halfpint", "run", "--max-threads=1", "--configfile", copy.config_file]
    variables = environment(TERM="xterm", COLUMNS="120", PYTHONUTF8="1")
    with psutil.Popen(
        command, cwd=copy.folder, env=variables, stdout=screen, stderr=screen
    ) as process:
        os.close(screen)
        try:
            shown = b""
            while not re.search(
                r"finetune_student .*━.* update \d+/1000000, .* left".encode(), shown
            ):
                shown += os.read(terminal, 4096)  # It raises once the run has ended.
        finally:
            kill_with_children(process)
            os.close(terminal)
    assert b"Plan for results/small: finetune_student, binarize_student" in shown


@pytest.mark.slow
def test_a_second_live_run_is_refused(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["students"]["student"]["train"]["updates"] = 1_000_000
    with project.started("student", "--max-threads", "1"):
        wait_until(project.checkpoint().exists)
        assert re.search(r"running +update \d+/1000000, .* left", project.ask("status"))
        assert "another run is working in" in project.run("student", succeeds=False)


def test_a_bad_config_fails_before_any_job(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["finetune"] = {"learning_rat": 0.1}
    output = project.run("all", succeeds=False)
    assert "finetune.learning_rat: unknown key. Did you mean learning_rate?" in output
    assert "Traceback" not in output
    assert not project.results.exists()


@pytest.mark.slow
def test_nan_fails_the_job_and_publishes_nothing(copy):
    with copy.config() as config:
        config["finetune"] |= {"learning_rate": 1e30, "checkpoint_every": 1}
    output = copy.run("all", succeeds=False)
    ending = output.rpartition("Error in rule finetune_student")[2]
    assert re.search(r"error: .* became NaN or infinite at update \d", ending)
    assert "Traceback" not in output
    assert not copy.model("qat8").exists()
    assert re.search(r"finetune_student +student +failed .* became NaN", copy.ask("status"))
    assert copy.planned() >= {"finetune_student", "binarize_student"}  # The old int8 file is stale.


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_affinity(tmp_path):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        commands = Project.create(tmp_path).run("student", "--dry-run", "--printshellcmds")
    finally:
        os.sched_setaffinity(0, allowed)
    assert "--threads 1\n" in commands


def test_directory_option_moves_the_results_folder(tmp_path):
    Project.create(tmp_path).run("corpus", "--directory", "elsewhere")
    assert (tmp_path / "elsewhere/results/small/data/cleaning.json").exists()


def test_a_gpu_resource_selects_the_device_and_reruns_nothing(copy):
    gpu = ["--set-resources", "train_student:gpu=1"]
    assert copy.planned(*gpu) == set()
    commands = copy.run(*gpu, "--forceall", "--dry-run", "--printshellcmds")
    assert commands.count("HALFPINT_DEVICE=cuda") == 1


def test_a_relative_cache_starts_at_the_working_folder(tmp_path):
    project = Project.create(tmp_path)
    (tmp_path / "filled").mkdir()
    cached = (project.data / "train.en").rename(tmp_path / "filled/train.en")
    with project.config() as config:
        config["data"]["train"][0]["source"] = {
            "url": "http://127.0.0.1:0/train.en",
            "sha256": sha256_of(cached),
        }
    result = halfpint(
        "run", "corpus", "--configfile", project.config_file, cwd=tmp_path, HALFPINT_CACHE="filled"
    )
    assert result.returncode == 0, result.stderr
    assert "kept 400 of 400 pairs" in result.stdout
