import json
import os

import pytest

from halfpint.utils.locks import acquire_lock
from project import Project, running_jobs, wait_until


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Return a finished run, made once for all workers. Change only a `copy` of it.

    Its `samples` hold the jobs that ran at each moment, and `second_output` is a second run's.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    project, record = Project(shared / "finished"), shared / "finished.json"
    with acquire_lock(shared / "finished.lock", wait=True):
        if not record.exists():
            samples = run_and_sample(Project.create(project.folder))
            record.write_text(json.dumps([samples, project.run("all")]))
    project.samples, project.second_output = json.loads(record.read_text())
    return project


@pytest.fixture
def copy(finished, tmp_path):
    return finished.copy_to(tmp_path / "moved here")


def run_and_sample(project):
    samples = []
    with project.started("all", "--quiet", "all") as process:

        def sample():
            samples.append(list(running_jobs(process)))
            return process.poll() is not None

        wait_until(sample)
        assert process.returncode == 0, process.stdout.read()
    return samples
