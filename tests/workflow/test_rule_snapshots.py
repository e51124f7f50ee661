"""A job reruns when its settings, revision or files change, so an upgrade must keep them.

The snapshots hold those for each job. Add to them when you add a rule, with UPDATE_SNAPSHOTS=1.
A changed line reruns that job in every user's run.
"""

import os
import re
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from halfpint.config.loading import load_config
from halfpint.pipeline.job import planned_jobs
from halfpint.pipeline.plan import Plan
from halfpint.utils.files import sorted_json
from helpers import BIN, FIXTURES, ROOT, environment

SNAPSHOTS = FIXTURES / "rules"


@pytest.fixture(
    params=[
        "plain",
        "trained",
        "pretrained",
        "given",
        "pruned",
        "adapted",
        "bidirectional",
        "guided",
    ]
)
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FIXTURES / "format-1/model.fp32.safetensors", "parent.safetensors")
    (tmp_path / "pretrained").mkdir()
    for file in ("pretrained/config.json", "a.en", "a.de", "memory.tmx"):
        (tmp_path / file).write_text(file)
    shutil.copy(SNAPSHOTS / f"{request.param}.config.yaml", "config.yaml")
    if request.param != "guided":  # The others are runs that an earlier release began.
        config = load_config([tmp_path / "config.yaml"])
        for student in config.students:
            (tmp_path / "results" / config.name / "checkpoints" / student).mkdir(parents=True)
    return request.param


@pytest.fixture
def jobs(name, tmp_path):
    return planned_jobs(Plan.make([tmp_path / "config.yaml"], {}, write_caches=False))


def test_every_job_is_recorded_as_in_the_last_release(name, jobs):
    recorded = {
        job.name: {
            "revision": job.revision,
            "settings": sorted_json(job.recorded_settings),
            "inputs": " ".join(sorted(map(str, job.inputs))),
            "outputs": " ".join(sorted(map(str, job.outputs))),
        }
        for job in jobs
    }
    yaml = YAML(typ="safe")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        yaml.width, yaml.default_flow_style = 10_000, False
        yaml.dump(recorded, SNAPSHOTS / f"{name}.jobs.yaml")
    assert recorded == yaml.load(SNAPSHOTS / f"{name}.jobs.yaml")


def test_the_rules_have_the_files_that_the_jobs_declare(jobs):
    command = [BIN / "snakemake", "-n", "-c1", "-s", ROOT / "Snakefile", "--configfile=config.yaml"]
    output = subprocess.check_output(command, env=environment(), text=True)
    in_rules = {}
    for rule, block in re.findall(r"^(?:local)?rule (\w+):\n((?: .*\n)+)", output, re.MULTILINE):
        fields = {key: value.split(", ") for key, value in re.findall(r" +(\w+): (.*)", block)}
        if "log" in fields:
            in_rules[fields["log"][0]] = rule, {*fields.get("input", ())}, {*fields["output"]}
    assert in_rules == {
        str(job.log): (job.rule, {*map(str, job.inputs + job.checks)}, {*map(str, job.outputs)})
        for job in jobs
    }
