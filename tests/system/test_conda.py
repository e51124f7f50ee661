"""Test `--sdm conda` with the real conda, which must be on the PATH. It downloads about 400 MB."""

import re

import pytest

from project import Project

pytestmark = pytest.mark.conda


def test_jobs_run_the_environments_python_and_the_native_engine(tmp_path):
    project = Project.create(tmp_path)
    project.run("all", "--sdm", "conda", "--conda-prefix", tmp_path / "conda")
    logs = "".join(log.read_text() for log in (project.results / "logs").rglob("*.log"))
    prefixes = re.findall(r"sys.prefix (.*)", logs)
    assert len(prefixes) > 5
    assert all(prefix.startswith(str(tmp_path / "conda")) for prefix in prefixes)
    assert {system["engine"] for system in project.summary()["systems"]} == {"native"}
