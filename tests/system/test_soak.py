"""Kill a run with a teacher at 20 random moments. HALFPINT_SOAK_SEED picks other moments."""

import os
import random
import time

import pytest

from project import Project, kill_with_children, running_jobs

pytestmark = pytest.mark.soak

KILLS = 20


def project_with_teacher(folder):
    project = Project.create(folder)
    with project.config() as config:
        config["teacher"] = {"kind": "train", "check": False, **config["students"]["student"]}
        config |= {"distill": {"shards": 2}, "shortlist": True, "export": "marian"}
        config["data"]["shards"] = 2
        config["finetune"] = {"updates": 60, "checkpoint_every": 5}
    return project


def watch(process):
    """Yield the set of running jobs, every few milliseconds until the run ends."""
    while process.poll() is None:
        yield running_jobs(process)
        time.sleep(0.005)


def stage_of(job):
    command, _, *words = job
    return words[-3] if command == "train" else command


def test_a_run_that_is_killed_in_every_stage_ends_with_the_same_bytes(tmp_path):
    unbroken, broken = (
        project_with_teacher(tmp_path / "unbroken"),
        project_with_teacher(tmp_path / "broken"),
    )
    seen = {}  # When each job was first and last seen.
    with unbroken.started("all", "--quiet", "all") as process:
        for jobs in watch(process):
            for job in jobs:
                seen[job] = seen.get(job, [time.monotonic()])[0], time.monotonic()
        assert process.returncode == 0, process.stdout.read()
    seconds = {}  # Of each stage's first job.
    for job, (first, last) in seen.items():
        seconds.setdefault(stage_of(job), last - first)

    # One kill for each stage, and the rest where the time goes.
    generator, stages = random.Random(os.environ.get("HALFPINT_SOAK_SEED", "1")), list(seconds)
    pending_kills = stages + generator.choices(
        stages, list(seconds.values()), k=KILLS - len(stages)
    )
    for _ in range(3 * KILLS):
        if not pending_kills:
            break
        with broken.started("all", "--quiet", "all") as process:
            moments, killed_stage = {}, None
            for jobs in watch(process):
                for stage in set(pending_kills).intersection(map(stage_of, jobs)):
                    # A resumed training is shorter, so several kills share its time.
                    delay = generator.uniform(
                        0, 0.85 * seconds[stage] / pending_kills.count(stage) ** 0.3
                    )
                    if moments.setdefault(stage, time.monotonic() + delay) <= time.monotonic():
                        killed_stage = stage
                if killed_stage:
                    kill_with_children(process)
                    pending_kills.remove(killed_stage)
                    print(f"killed in {killed_stage}")
                    break
            else:  # A job ended before its moment. It gets an earlier one, in a new run.
                assert process.returncode == 0, process.stdout.read()
                assert_same_results(unbroken, broken)
                seconds = {stage: duration * 0.7 for stage, duration in seconds.items()}
                broken = project_with_teacher(
                    tmp_path / f"broken {len(pending_kills)} {seconds[stages[0]]}"
                )
    assert not pending_kills
    broken.run("all")
    assert_same_results(unbroken, broken)


def assert_same_results(unbroken, broken):
    files = [*unbroken.results.rglob("model.*"), *unbroken.results.rglob("translations/**/*.txt")]
    files = [path for path in files if path.suffix != ".md"]  # A model's card has its timing.
    assert len(files) > 10
    for path in files:
        twin = broken.results / path.relative_to(unbroken.results)
        assert twin.read_bytes() == path.read_bytes(), twin
    assert not list(broken.results.rglob("*.partial"))
