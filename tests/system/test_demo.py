"""Test the demo as a newcomer runs it, and the other ways to start the workflow."""

import json
import re
import shutil
import subprocess
from itertools import pairwise
from statistics import fmean

import pytest

from halfpint import Translator
from halfpint.utils.files import read_json, read_lines
from helpers import DTYPES, ROOT, assert_one_clear_line, environment, halfpint
from project import Project, python_without_halfpint


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = halfpint("run", "--max-threads", "1", cwd=folder)  # Another test has the other core.
    assert result.returncode == 0, result.stderr
    return folder / "results/demo", result.stderr + result.stdout


def test_demo_reaches_90_bleu_on_unseen_sentences(demo):
    results, _ = demo
    summary = json.loads((results / "report/summary.json").read_text())
    assert [system["stage"] for system in summary["systems"]][:2] == ["teacher", "fp32"]
    assert len(summary["systems"]) == 6
    assert all(system["tests"]["heldout"]["bleu"] >= 90 for system in summary["systems"])
    trained_on = {line.split("\t")[0] for line in read_lines(results / "data/train.tsv.gz")}
    assert trained_on.isdisjoint(read_lines(results / "data/test/heldout.source.txt"))


def test_demo_prints_its_plan_and_a_line_for_each_stage_in_under_60_lines(demo):
    results, printed = demo
    assert len(printed.splitlines()) < 60
    assert "\x1b" not in printed  # There is no terminal.
    plan = re.search(r"^Plan for results/demo: .*(\n  .*)*", printed, re.MULTILINE)[0]
    finished = re.findall(r"^\[ ?\d+/\d+\] (\w+) +\d:\d\d:\d\d", printed, re.MULTILINE)
    assert sorted(finished) == sorted(set(read_json(results / "logs/jobs.json").values()))
    assert all(rule in plan for rule in finished)
    assert re.search(r"\] train_student .* kept update \d+", printed)
    assert "The report is in results/demo/report/index.html" in printed


def test_demo_ends_with_its_table_and_a_command_that_works(demo):
    results, printed = demo
    assert (results / "report/summary.md").read_text() in printed
    assert "corpus is generated" in printed
    assert "Ship students/student/model.int8.safetensors" in printed
    assert "Against the teacher" in (results / "report/index.html").read_text()
    assert (
        "| Teacher | Trained in the same run |"
        in (results / "students/student/model.int8.md").read_text()
    )
    command = printed.strip().splitlines()[-1]
    answer = subprocess.check_output(
        command, shell=True, cwd=results.parent.parent, env=environment(), text=True
    )
    assert answer.strip() == next(
        read_lines(results / "students/student/translations/heldout/int8.int8.txt")
    )


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_trained_model_copes_with_real_text(demo, engine):
    results, _ = demo
    model = results / "students/student/model.int8.safetensors"
    translate = Translator(model, engine=engine, threads=1).translate
    lines = list(read_lines(results / "data/test/heldout.source.txt"))[:30]
    plain = translate(lines)
    assert translate([" ".join(lines[:3])]) == [" ".join(plain[:3])]
    assert sum(map(str.__eq__, translate(map(str.upper, lines)), plain)) >= 24

    tagged = translate(re.sub(r"(\w+)\.$", r"<b>\1</b>.", line) for line in lines)
    untagged = [re.sub("</?b>", "", line) for line in tagged]
    assert sum(map(str.__eq__, untagged, plain)) >= 24
    assert all(re.search(r"<b>.*</b>", line) for line in tagged)

    # A model that saw only sentences loops on a single word. What it says differs between CPUs,
    # and may hold a word twice, as `nach und nach` does, but never in a row or a third time.
    for translation in translate(sorted(set(re.findall(r"\w+", " ".join(lines))))):
        words = translation.split()
        for word in filter(re.compile(r"[^\W\d_]{4,}").fullmatch, words):
            assert words.count(word) <= 2, translation
            assert (word, word) not in pairwise(words), translation


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_the_student_aligns_words_and_puts_tags_on_them(demo, engine):
    results, _ = demo
    model = results / "students/student/model.int8.safetensors"
    lines = [
        x for x in read_lines(results / "data/test/heldout.source.txt") if x.count(" dog ") == 1
    ]
    text = "".join(f"  {line.replace(' dog ', ' <b>dog</b> ')}\n" for line in lines)
    options = "--model", model, "--engine", engine, "--output-type", "json"
    records = list(map(json.loads, halfpint("translate", *options, stdin=text).stdout.splitlines()))
    assert len(records) > 30

    def is_right(line, record):
        output = record["translation"]
        links = [
            (line[slice(*x["source"])], output[slice(*x["target"])]) for x in record["alignment"]
        ]
        return ("dog", "Hund") in links and "<b>Hund</b>" in output

    assert fmean(map(is_right, text.splitlines(), records)) > 0.9
    assert fmean(word["confidence"] for record in records for word in record["words"]) > 0.7


@pytest.mark.parametrize("dtype", DTYPES)
def test_engines_agree_on_a_trained_model(demo, dtype):
    results, _ = demo
    model = results / "students/student/model.int8.safetensors"
    source = (results / "data/test/heldout.source.txt").read_text()
    native, reference = (
        halfpint(
            "translate", "--model", model, "--dtype", dtype, "--engine", engine, stdin=source
        ).stdout.splitlines()
        for engine in ("native", "torch")
    )
    assert sum(a == b for a, b in zip(native, reference, strict=True)) >= 0.98 * source.count("\n")


def test_run_takes_the_folders_config_and_a_target_after_it(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "languages: {source: no, target: gn}\ndata: {train: [{generated: en-de, pairs: 50}]}\n"
    )
    (tmp_path / "tokenize.py").write_text("raise SystemExit('a script of the user, not a module')")
    for arguments in (["--config", "seed=2", "corpus"], ["--configfile", "config.yaml", "corpus"]):
        shutil.rmtree(tmp_path / "results", ignore_errors=True)
        assert halfpint("run", *arguments, cwd=tmp_path).returncode == 0
        assert (
            json.loads((tmp_path / "results/default/data/cleaning.json").read_text())["read"] == 50
        )
        assert not (tmp_path / "results/default/vocab.spm").exists()


def test_run_names_the_line_of_broken_yaml(tmp_path):
    (tmp_path / "bad.yaml").write_text("languages:\n\tsource: en\n")
    assert_one_clear_line(
        halfpint("run", "--configfile=bad.yaml", cwd=tmp_path), "bad.yaml, line 2"
    )


@pytest.mark.slow
def test_a_plain_clone_runs_on_pytorch_and_says_how_to_get_the_native_engine(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["students"]["student"]["train"]["updates"] = 5

    python = python_without_halfpint(tmp_path)
    command = [python, "-m", "snakemake", *project.command("all")[1:]]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert "the native engine is not built. To get it" in result.stderr
    assert f"PYTHONPATH={ROOT / 'scripts'}" in result.stdout
    assert {system["engine"] for system in project.summary()["systems"]} == {"torch"}
