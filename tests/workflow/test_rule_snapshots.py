"""Snakemake reruns a job whose inputs, params or shell text change, so an upgrade must keep them.

The snapshots hold what Snakemake records of each job. Add to them when you add a rule, with
UPDATE_SNAPSHOTS=1. A changed line reruns that job, and all that follows it, in every user's run.
"""

import os
import shutil
from collections import Counter

import pytest
from ruamel.yaml import YAML
from snakemake.api import SnakemakeApi
from snakemake.settings import enums, types

from halfpint.pipeline.job import planned_jobs
from halfpint.pipeline.plan import Plan
from helpers import FIXTURES, ROOT

SNAPSHOTS = FIXTURES / "rules"


def recorded_jobs(config_file):
    """Return what Snakemake would record of each rule and of its jobs."""
    quiet = types.OutputSettings(quiet={enums.Quietness.ALL}, dryrun=True)
    with SnakemakeApi(quiet) as api:
        workflow = api.workflow(
            types.ResourceSettings(cores=1),
            types.ConfigSettings(configfiles=[config_file]),
            snakefile=ROOT / "Snakefile",
        )
        workflow.dag(types.DAGSettings()).summary()
        dag, persistence = workflow._workflow.dag, workflow._workflow.persistence
        rules = {}
        for job in sorted(dag.jobs, key=lambda job: (job.rule.name, sorted(job.output))):
            if job.rule.shellcmd:
                rule = rules.setdefault(job.rule.name, {"shell": job.rule.shellcmd, "jobs": []})
                rule["jobs"].append(
                    {
                        "output": " ".join(sorted(job.output)),
                        "log": " ".join(job.log),
                        "input": " ".join(persistence._input(job)),
                        "params": " ".join(persistence._params(job)),
                    }
                )
        return rules


@pytest.mark.parametrize("name", ["plain", "trained", "pretrained", "given"])
def test_every_job_is_planned_and_recorded_as_in_the_last_release(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALFPINT_PLAN", "")  # The Snakefile sets it. This undoes that.
    shutil.copy(FIXTURES / "format-1/model.fp32.safetensors", "parent.safetensors")
    (tmp_path / "pretrained").mkdir()
    for file in ("pretrained/config.json", "a.en", "a.de", "memory.tmx"):
        (tmp_path / file).write_text(file)
    config_file = shutil.copy(SNAPSHOTS / f"{name}.config.yaml", tmp_path / "config.yaml")

    recorded, yaml = recorded_jobs(config_file), YAML(typ="safe")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        yaml.width, yaml.default_flow_style = 10_000, False
        yaml.dump(recorded, SNAPSHOTS / f"{name}.jobs.yaml")
    assert recorded == yaml.load(SNAPSHOTS / f"{name}.jobs.yaml")

    # The stages' job records, on which `estimate` and the targets rest, match the rules.
    jobs = planned_jobs(Plan.from_environment())
    assert Counter(job.rule for job in jobs) == {k: len(v["jobs"]) for k, v in recorded.items()}
    for job in jobs:
        assert any(str(job.output) in entry["output"] for entry in recorded[job.rule]["jobs"])
