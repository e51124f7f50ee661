"""Test what `halfpint run` prints when jobs warn or fail, and when it is asked for more."""

import re

import pytest

from project import Project, rules_in


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path)


def test_a_failed_job_shows_its_message_and_its_log_and_warnings_show_too(project):
    with project.config() as config:
        config["vocab"]["size"] = 8000
        config["teacher"] = {"kind": "command", "run": "echo '[red]no credit' >&2; exit 7"}
        config["distill"] = {"shards": 1}
    result = project.halfpint_run("vocab", "distill", "--keep-going")
    assert result.returncode == 1
    assert "warning: the corpus is too small for 8,000" in result.stdout
    error, stderr_of_teacher, last_line = result.stderr.splitlines()
    assert re.fullmatch(r"error: teacher\.run: .*status 7.*", error)
    assert stderr_of_teacher == "  [red]no credit"
    log = project.results / "logs/check_teacher.log"
    assert last_line == f"check_teacher failed. Its log is {log}"
    assert error in log.read_text()
    # Snakemake's log file is as complete as ever.
    (snakemake_log,) = project.folder.glob("**/.snakemake/log/*")
    assert "check_teacher" in rules_in(snakemake_log.read_text())


def test_a_job_that_dies_with_no_message_shows_the_end_of_its_log(project):
    with project.config() as config:
        config |= {"teacher": {"kind": "command", "run": "kill -9 $PPID"}, "distill": {"shards": 1}}
    result = project.halfpint_run("distill")
    assert result.returncode == 1
    assert re.search(r"halfpint \S+ on .*\n(.*\n)*check_teacher failed", result.stderr)


def test_a_teacher_that_copies_stops_the_run_before_any_shard(project):
    with project.config() as config:
        config["teacher"] = {"kind": "command", "run": "cat"}
    result = project.halfpint_run("distill")
    assert result.returncode == 1
    line = (project.data / "valid.en").read_text().splitlines()[0]
    assert re.match(
        rf"error: teacher: .*a copy.*\n +source: +{line}\n +output: +{line}", result.stderr
    )
    assert not (project.results / "logs/translate_shard").exists()


def test_verbose_and_a_dry_run_show_snakemakes_job_blocks(project):
    assert rules_in(project.halfpint_run("corpus", "-n").stdout) == {"clean_corpus", "corpus"}
    result = project.halfpint_run("corpus", "--verbose")
    assert rules_in(result.stderr) == {"clean_corpus", "corpus"}
    assert re.search("^kept 400 of 400 pairs", result.stdout, re.MULTILINE)


def test_an_error_of_snakemakes_is_shown(project):
    result = project.halfpint_run("no_such_target")
    assert result.returncode == 1
    assert "No rule to produce no_such_target" in result.stderr
