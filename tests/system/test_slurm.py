"""Test the workflow on a real SLURM cluster, on loopback."""

import re
from collections import Counter

import pytest

from cluster import cluster
from halfpint.formats.curves import read_points
from helpers import halfpint
from project import Project

pytestmark = pytest.mark.slurm


class Slurm:
    def __init__(self, project, folder, variables):
        self.project, self.folder, self._variables = project, folder, variables

    def call(self, command, *arguments, succeeds=True):
        result = halfpint(
            *(command, *arguments, "--configfile", self.project.config_file),
            *("--profile", "profiles/slurm", "--slurm-init-seconds-before-status-checks=2"),
            "--seconds-between-status-checks=2",
            cwd=self.project.folder,
            GLOO_SOCKET_IFNAME="lo",
            **self._variables,
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    def submissions(self):
        """Return the rule and the sbatch options of each submitted job."""
        lines = (self.folder / "asked").read_text().splitlines()
        matches = [
            (re.search(r"--comment rule_(\w+?)(_wildcards| )", line), line) for line in lines
        ]
        return [(rule[1], line.partition("--wrap")[0]) for rule, line in matches if rule]

    def states(self):
        return Counter(re.findall(r"JobState=(\w+)", (self.folder / "jobs.log").read_text()))


@pytest.fixture
def slurm(tmp_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with cluster(folder) as variables:
        yield Slurm(Project.create(tmp_path), folder, variables)


def test_the_chain_runs_and_each_job_asks_for_what_it_needs(slurm):
    with slurm.project.config() as config:
        config["teacher"] = {"kind": "train", "check": False, **config["students"]["student"]}
        config["distill"] = {"shards": 2}
        config["data"]["shards"] = 2
    slurm.call("run")
    assert "Nothing to be done" in slurm.call("run").stderr
    assert slurm.project.planned() == set()  # A local run accepts the cluster's results.
    stages = [system["stage"] for system in slurm.project.summary()["systems"]]
    assert stages == ["teacher", "fp32", "ptq8", "int8"]

    submissions = slurm.submissions()
    assert slurm.states() == {"COMPLETED": len(submissions)}
    threads = {"train_teacher": 8, "train_student": 8, "finetune_student": 8}
    threads |= {"translate_shard": 4, "test_teacher": 4, "clean_corpus": 2}
    assert {rule for rule, _ in submissions} == {  # The trivial rules ran here.
        *threads,
        *("split_corpus", "clean_shard", "learn_vocab", "encode_shard", "encode_corpus"),
        *("merge_shards", "mix_corpus", "translate_test_set", "time_system", "time_teacher"),
        "look_up_tests",
    }
    for rule, options in submissions:
        assert f"--cpus-per-task={threads.get(rule, 1)} " in options
        assert 1_000 <= int(re.search(r"--mem (\d+)", options)[1]) < 4_500
        assert 15 <= int(re.search(r"-t (\d+)", options)[1]) < 20
        assert ("--exclusive" in options) == rule.startswith("time_")
        assert "--gpus" not in options


def test_a_training_outlasts_its_time_limit_with_no_retry(slurm):
    with slurm.project.config() as config:
        # Only preemption writes a checkpoint in between.
        config["students"]["student"]["train"] |= {"checkpoint_every": 10**6}
    slurm.project.run("student", "--max-threads", "1")
    points = read_points(slurm.project.results / "metrics/student/fp32")
    speeds = sorted(point.get("tokens_per_second", 0) for point in points)
    updates = round(120 * speeds[len(speeds) // 2] / 300)  # Two minutes' worth.
    with slurm.project.config() as config:
        config["students"]["student"]["train"] |= {"updates": updates, "validate_every": 10**6}
    limits = ["--retries=0", "--set-resources", "train_student:runtime=1", "--max-threads=1"]
    slurm.call("run", "student", *limits)

    assert [rule for rule, _ in slurm.submissions()] == ["train_student"]
    assert slurm.states().keys() == {"PENDING", "COMPLETED"}  # A requeued job is pending again.
    log = (slurm.project.results / "logs/train_student.student.log").read_text()
    assert 0 < int(re.search(r"resumed from update (\d+)", log)[1]) < updates
    assert f"kept update {updates}" in log


def test_two_nodes_train_one_model_and_a_missing_gpu_is_an_error(slurm):
    slurm.project.run("data/encoded/ids.uint16")
    spread = [f"train_student:{resource}" for resource in ("nodes=2", "tasks=2", "mpi=srun")]
    slurm.call("run", "student", "--max-threads=1", "--set-resources", *spread)
    assert "2 processes" in (slurm.project.results / "logs/train_student.student.log").read_text()
    assert "NodeCnt=2" in (slurm.folder / "jobs.log").read_text()

    gpu = ["--retries=0", "--set-resources", "finetune_student:gpu=1"]
    failed = slurm.call("run", "finetune", *gpu, succeeds=False)
    assert "--gpus=1" in slurm.submissions()[-1][1]
    assert "error: a GPU was asked for" in failed.stderr


def test_the_estimates_trials_run_on_the_nodes(slurm):
    result = slurm.call("estimate")
    assert re.search(r"train_student +1 +0:\d\d:\d\d", result.stdout)
    trials = ["clean_corpus", "train_student", "finetune_student", "translate_test_set"]
    assert [rule for rule, _ in slurm.submissions()] == [*trials, "time_system"]
    assert not slurm.project.results.exists()
