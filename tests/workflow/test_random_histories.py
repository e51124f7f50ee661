"""Whatever happened to a run's folder, the next run makes the files that a fresh run would.

Each seed is a random history of edits, deletions, truncations, copies and kills. A few run in CI,
and 200 in `make soak`.
"""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from random import Random

import psutil
import pytest

from halfpint.utils.files import read_json, visible_files
from halfpint.utils.locks import acquire_lock
from helpers import pairs, write_corpus
from programs import lookup_command
from project import Project, kill_with_children, running_jobs

SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 202))]
OPTIONS = ("all", "--max-threads", "1")  # Other numbers of threads give other last bits.
RESULTS = ("data", "vocab.spm", "teacher", "students", "report")
TIMED = re.compile(r"timing|\.md$|^report/")

# Each edit is a switch, so a later one may take it back.
EDITS = ("corpus", "test set", "vocabulary", "training", "finetune", "name", "teacher", "shards")


def configure(project, edits):
    """Write the tiny run's config and data, with these edits."""
    Project.create(project.folder)
    corpus = pairs(160)
    write_corpus(project.data, "train", corpus[40 : 160 if "corpus" in edits else 150])
    write_corpus(project.data, "valid", corpus[:4])
    write_corpus(project.data, "test", corpus[37:41] if "test set" in edits else corpus[20:24])
    with project.config() as config:
        student = config["students"].pop("student")
        student["model"] |= {"width": 16, "feed_forward": 16}
        student["train"] = {"updates": 30 if "training" in edits else 20, "checkpoint_every": 2}
        config["students"]["renamed" if "name" in edits else "student"] = student
        config["vocab"]["size"] = 328 if "vocabulary" in edits else 320
        config["finetune"]["updates"] = 3 if "finetune" in edits else 2
        config["data"]["shards"] = 2 if "shards" in edits else 1
        if "teacher" in edits:
            run = lookup_command(project.config_file.with_name("table"), corpus)
            config |= {"teacher": {"kind": "command", "run": run}, "distill": {"shards": 2}}


@pytest.fixture(scope="session")
def fresh_run(tmp_path_factory):
    """Return a function that returns a fresh run with some edits. Each is made once."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make(edits):
        project = Project(shared / "fresh" / "+".join(["run", *sorted(edits)]))
        with acquire_lock(project.folder.with_suffix(".lock"), wait=True):
            if not (project.results / "report/verdict.json").exists():
                configure(project, edits)
                project.run(*OPTIONS)
        return project

    return make


class History:
    def __init__(self, seed, project):
        self.random, self.project = Random(seed), project
        self.edits, self.events = set(), []

    def step(self):
        actions = [self.edit, self.delete, self.truncate, self.overwrite, self.copy, self.kill]
        (action,) = self.random.choices([*actions, self.run], [4, 2, 2, 1, 2, 4, 1])
        self.events.append((action.__name__, action()))

    def edit(self):
        is_taken_back = self.edits and (len(self.edits) > 1 or self.random.random() < 0.5)
        self.edits ^= {edit := self.random.choice(sorted(self.edits) if is_taken_back else EDITS)}
        configure(self.project, self.edits)
        return edit

    def delete(self):
        path = self.random.choice(sorted(self.project.results.rglob("*")))
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        return path

    def truncate(self):
        path = self._any_file()
        os.truncate(path, self.random.randrange(path.stat().st_size))
        return path

    def overwrite(self):
        """Change one byte, and keep the file's size and modification time."""
        path = self._any_file()
        status, content = path.stat(), bytearray(path.read_bytes())
        content[self.random.randrange(len(content))] ^= 1
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return path

    def copy(self):
        """Move to a copy with random timestamps, which may lack the hidden files."""
        ignore = self.random.choice([None, shutil.ignore_patterns(".*")])
        folder = self.project.folder.with_name(f"copy {len(self.events)}")
        self.project = Project(shutil.copytree(self.project.folder, folder, ignore=ignore))
        for path in sorted(folder.rglob("*")):
            os.utime(path, (0, time.time() + self.random.uniform(-1e6, 1e6)))
        return "without hidden files" if ignore else "whole"

    def kill(self):
        """Start a run, and kill it or terminate it soon after its nth job has started."""
        count, delay = self.random.randint(1, 8), self.random.uniform(0, 2) ** 2 / 2
        how, seen = self.random.choice(["kill", "kill", "terminate", "orphan"]), set()
        with self.project.started(*OPTIONS, "--quiet", "all") as process:
            while process.poll() is None and len(seen) < count:
                seen |= running_jobs(process)
                time.sleep(0.01)
            with suppress(psutil.Error):
                time.sleep(delay if seen else 0)
                jobs = process.children(recursive=True)
                if how == "kill":
                    kill_with_children(process)
                else:  # Its jobs stop, or else go on without it.
                    process.terminate() if how == "terminate" else process.kill()
                    assert "Traceback" not in process.stdout.read()
                psutil.wait_procs(jobs)
        return how, count, delay

    def run(self):
        self.project.run(*OPTIONS)

    def _any_file(self):
        files = sorted(self.project.results.rglob("*"))
        return self.random.choice(
            [path for path in files if path.is_file() and path.stat().st_size]
        )


def results_of(project):
    """Return each result's checksum. Files that hold times only have to exist."""
    files = {
        str(path.relative_to(project.results)): path for path in visible_files(project.results)
    }
    return {
        name: bool(TIMED.search(name)) or hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in files.items()
        if name.startswith(RESULTS)
    }


def scores_of(project):
    systems = [(row["model"], row["bytes"], row["tests"]) for row in project.summary()["systems"]]
    page = (project.results / "report/index.html").read_text()
    checksums = re.search(r'<pre id="checksums">.*?</pre>', page, re.DOTALL)[0]
    return systems, read_json(project.results / "report/verdict.json"), checksums


@pytest.mark.parametrize("seed", SEEDS)
def test_the_next_run_makes_the_files_of_a_fresh_run(seed, fresh_run, tmp_path):
    history = History(seed, fresh_run(set()).copy_to(tmp_path / "start"))
    for _ in range(history.random.randint(3, 6)):
        history.step()
    print(*history.events, sep="\n")
    project, fresh = history.project, fresh_run(history.edits)
    assert "Traceback" not in project.run(*OPTIONS)

    actual, expected = results_of(project), results_of(fresh)
    assert {name: actual.get(name) for name in expected} == expected
    assert scores_of(project) == scores_of(fresh)
    status = project.ask("status")
    assert re.search(r": \d+ done\n", status)
    leftovers = re.findall(r"report: (.*)\. Delete", status)
    named = tuple(name for listing in leftovers for name in listing.split(", "))
    assert all(name.startswith(named) for name in actual.keys() - expected) or "more." in status
