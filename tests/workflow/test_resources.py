"""Test the resources that jobs request from a cluster, as a dry run shows them."""

import os
import re
import tomllib

from helpers import ROOT, halfpint
from project import Project


def requests_by_rule(project, *options, **variables):
    """Return each rule's resources, and under "text" its whole job block."""
    result = halfpint(
        *("run", "--configfile", project.config_file, "--profile", "profiles/slurm"),
        *("--dry-run", "--printshellcmds", *options),
        cwd=project.folder,
        **variables,
    )
    assert result.returncode == 0, result.stderr + result.stdout
    jobs = re.findall(r"^rule (\w+):(.*?)(?=^\[|^Job stats)", result.stdout, re.M | re.S)
    return {
        rule: dict(re.findall(r"(\w+)=(\d+)", re.search("resources: .*", text)[0])) | {"text": text}
        for rule, text in jobs
        if rule != "all"
    }


def test_every_job_requests_resources_that_grow_with_the_data_and_the_model(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config |= {"teacher": {"kind": "train"}, "quantize": {"bits": [8, 4]}, "shortlist": True}
        config |= {"students": {"student": {"baseline": True, "export": "marian"}}}
    small = requests_by_rule(project)
    assert all(int(job["mem_mb"]) * int(job["runtime"]) for job in small.values())
    assert all(job["gpu"] == "0" for job in small.values())

    os.truncate(project.data / "train.en", 10**9)
    large = requests_by_rule(project)
    assert large.keys() - small.keys() == {"split_corpus", "clean_shard", "encode_shard"}
    for rule in ("clean_corpus", "mix_corpus", "train_teacher", "translate_shard", "train_student"):
        for key in ("mem_mb", "runtime"):
            assert int(large[rule][key]) > int(small[rule][key]), (rule, key)


def test_only_jobs_that_use_a_gpu_get_one_and_several_start_torchrun(tmp_path):
    project = Project.create(tmp_path)
    spread = [f"finetune_student:{resource}" for resource in ("gpu=4", "nodes=2", "mpi=srun")]
    jobs = requests_by_rule(project, "--default-resources", "gpu=2", "--set-resources", *spread)
    assert {rule for rule, job in jobs.items() if job["gpu"] != "0"} == {
        "train_student",
        "finetune_student",
    }
    assert re.search(r"cuda .*launch --processes=2 .* train ", jobs["train_student"]["text"])
    assert re.search(
        "srun --nodes=2 .*launch --processes=2 --nodes=2", jobs["finetune_student"]["text"]
    )
    assert int(jobs["finetune_student"]["mem_mb"]) > 6_000
    assert (jobs["train_student"]["nodes"], jobs["finetune_student"]["nodes"]) == ("1", "2")


def test_gpu_0_means_the_cpu_unless_another_resource_asks_for_a_gpu(tmp_path):
    no_gpu = ["train_student:gpu=0", "finetune_student:gpu=0"]
    raw_request = "finetune_student:slurm_extra=\"'--gpus=1'\""
    jobs = requests_by_rule(
        Project.create(tmp_path), "--set-resources", raw_request, *no_gpu, HALFPINT_DEVICE="auto"
    )
    assert "HALFPINT_DEVICE=cpu" in jobs["train_student"]["text"]
    assert "HALFPINT_DEVICE" not in jobs["finetune_student"]["text"]


def test_a_teachers_check_gets_the_hardware_of_its_shards(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config["teacher"] = {"kind": "command", "run": "cat"}
    jobs = requests_by_rule(project, "--set-resources", "translate_shard:gpu=1")
    assert "HALFPINT_DEVICE=cuda" in jobs["check_teacher"]["text"]


def test_local_shards_with_a_gpu_each_never_share_one(tmp_path):
    project = Project.create(tmp_path)
    # mkdir fails if another shard is using the GPU.
    run = 'mkdir "in-use-$CUDA_VISIBLE_DEVICES" && sleep 1 && cat && rmdir in-use-7'
    with project.config() as config:
        config |= {
            "teacher": {"kind": "command", "run": run, "check": False},
            "distill": {"shards": 2},
        }
    options = ["--max-threads=1", "--set-resources", "translate_shard:gpu=1"]
    options += ["--configfile", project.config_file]
    result = halfpint("run", "distill", *options, cwd=tmp_path, CUDA_VISIBLE_DEVICES="7")
    assert result.returncode == 0, result.stderr


def test_counts_from_before_a_change_stop_nothing(tmp_path):
    project = Project.create(tmp_path)
    project.run("corpus")
    with project.config() as config:
        config["data"]["mono"] = {"target": config["data"]["valid"]["target"]}
        config |= {"back_translation": {"kind": "train"}, "distill": {"references": 0}}
    assert "train_back_translation" in project.planned()


def test_the_conda_environment_has_what_jobs_import():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    environment = (ROOT / "envs/halfpint.yaml").read_text()
    # Jobs do not import these, or conda names them otherwise.
    elsewhere = ("snakemake", "torch", "matplotlib", "requests", "rich")
    for requirement in project["dependencies"]:
        assert requirement.startswith(elsewhere) or f"- {requirement}\n" in environment
