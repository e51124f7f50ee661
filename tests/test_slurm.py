import re

import pytest

from cluster import cluster
from helpers import halfpint
from project import Project

pytestmark = pytest.mark.slurm


def test_the_chain_runs_on_slurm(tmp_path, tmp_path_factory):
    project, folder = Project.create(tmp_path), tmp_path_factory.mktemp("slurm")
    with project.config() as config:
        config["teacher"] = {"kind": "train", **config["students"]["student"]}
        config["distill"] = {"shards": 2}
    arguments = ["run", "--configfile", project.config_file, "--profile", "profiles/slurm"]
    arguments += [
        "--slurm-init-seconds-before-status-checks=2",
        "--seconds-between-status-checks=2",
    ]
    with cluster(folder) as variables:
        result = halfpint(*arguments, cwd=tmp_path, **variables)
        assert result.returncode == 0, result.stderr
        assert "Nothing to be done" in halfpint(*arguments, cwd=tmp_path, **variables).stderr

    assert [system["stage"] for system in project.summary()["systems"]] == [
        "teacher",
        "fp32",
        "ptq8",
        "int8",
    ]
    jobs = re.findall(r"JobState=(\w+) .*ProcCnt=(\d+)", (folder / "jobs.log").read_text())
    assert [state for state, _ in jobs] == ["COMPLETED"] * 22
    # Whatever this machine has, three trainings ask for 8 CPUs, and four timings take the node.
    assert [cpus for _, cpus in jobs].count("8") == 7
    assert [cpus for _, cpus in jobs].count("4") == 3  # Two shards, and the teacher's test set.
    assert project.planned() == set()  # A local run accepts the cluster's results.
