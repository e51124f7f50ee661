import re

import pytest

from cluster import cluster
from helpers import halfpint
from project import Project

pytestmark = pytest.mark.slurm


def test_the_chain_runs_on_slurm(tmp_path, tmp_path_factory):
    project, folder = Project.create(tmp_path), tmp_path_factory.mktemp("slurm")
    arguments = ["run", "--configfile", project.config_file, "--profile", "profiles/slurm"]
    arguments += [
        "--slurm-init-seconds-before-status-checks=2",
        "--seconds-between-status-checks=2",
    ]
    with cluster(folder) as variables:
        result = halfpint(*arguments, cwd=tmp_path, **variables)
        assert result.returncode == 0, result.stderr
        assert "Nothing to be done" in halfpint(*arguments, cwd=tmp_path, **variables).stderr

    assert [system["stage"] for system in project.summary()["systems"]] == ["fp32", "ptq8", "int8"]
    jobs = re.findall(r"JobState=(\w+) .*ProcCnt=(\d+)", (folder / "jobs.log").read_text())
    assert [state for state, _ in jobs] == ["COMPLETED"] * 14
    # Two trainings ask for 8 CPUs, whatever this machine has; three timings take the whole node.
    assert [cpus for _, cpus in jobs].count("8") == 5
    assert project.planned() == set()  # A local run accepts the cluster's results.
