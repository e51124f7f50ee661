"""Make a user's folder with a corpus and a config, and run the real `snakemake` in it."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from helpers import BIN, ROOT, environment, halfpint, pairs, write_corpus

# Every character here means something to a shell, to Snakemake or to YAML.
AWKWARD_FOLDER = "my data {x} 'a' \"b\" $(touch pwned)"


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results/small"
        self.config_file = folder / "settings/run.yaml"
        self.data = folder / "settings" / AWKWARD_FOLDER

    @classmethod
    def create(cls, folder):
        project, corpus = cls(folder), pairs(440)
        sets = {"train": corpus[40:], "valid": corpus[:20], "test": corpus[20:40]}
        files = {}
        for name, split in sets.items():
            write_corpus(project.data, name, split)
            files[name] = {
                "source": f"{AWKWARD_FOLDER}/{name}.en",
                "target": f"{AWKWARD_FOLDER}/{name}.de",
            }
        model = {"width": 64, "heads": 2, "feed_forward": 64, "encoder_layers": 1}
        train = {"updates": 150, "batch_tokens": 300, "checkpoint_every": 10, "validate_every": 40}
        config = {
            "name": "small",
            "languages": {"source": "en", "target": "de"},
            "data": {
                "train": [files["train"]],
                "valid": files["valid"],
                "test": {"toy": files["test"]},
            },
            "vocab": {"size": 400},
            "students": {"student": {"model": model, "train": train}},
            "finetune": {"updates": 6},
            "evaluate": {"dtypes": ["int8"], "latency_sentences": 5},
        }
        project.config_file.write_text(json.dumps(config))
        return project

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder)
        return Project(folder)

    @contextmanager
    def config(self):
        config = json.loads(self.config_file.read_text())
        yield config
        self.config_file.write_text(json.dumps(config))

    def command(self, *arguments):
        snakefile = ROOT / "Snakefile"
        return [
            BIN / "snakemake",
            *arguments,
            "--cores",
            "8",
            "-s",
            snakefile,
            "--configfile",
            self.config_file,
        ]

    def run(self, *arguments, succeeds=True):
        with self.started(*arguments) as process:
            output = process.stdout.read()
            assert (process.wait() == 0) == succeeds, output
        return output

    def planned(self, *arguments):
        """Return the rules that a run would execute."""
        return rules_in(self.run(*arguments, "--dry-run"))

    def started(self, *arguments):
        return started(self.command(*arguments), self.folder)

    def halfpint_run(self, *arguments):
        """Run `halfpint run`, whose console differs from plain Snakemake's."""
        return halfpint("run", *arguments, "--configfile", self.config_file, cwd=self.folder)

    def ask(self, command, *options):
        """Return the output of `halfpint status` or `halfpint estimate`."""
        result = halfpint(command, "--configfile", self.config_file, *options, cwd=self.folder)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout) if "--json" in options else result.stdout

    def model(self, variant):
        return self.results / f"students/student/model.{variant}.safetensors"

    def checkpoint(self):
        return self.results / "checkpoints/student/fp32.safetensors"

    def summary(self):
        return json.loads((self.results / "report/summary.json").read_text())


@contextmanager
def started(command, cwd, **variables):
    """Start a process with its output in a pipe, and kill it and its children on exit."""
    with psutil.Popen(
        command,
        cwd=cwd,
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            kill_with_children(process)


def python_without_halfpint(folder):
    """Return a Python that sees the dependencies, but not the hook that installs halfpint."""
    venv.create(folder / "env")
    packages = next((folder / "env").glob("lib/*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "halfpint" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    return folder / "env/bin" / Path(sys.executable).name


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)) - {"all"}


def running_jobs(snakemake):
    """Return the command, the threads and the arguments of each job that is running."""
    jobs = set()
    # A process that ends meanwhile has no environment, or is gone altogether.
    with suppress(psutil.Error, KeyError):
        for child in snakemake.children(recursive=True):
            if (words := child.cmdline())[1:4] == ["-u", "-m", "halfpint"] and words[4] != "job":
                jobs.add((words[4], int(child.environ()["OMP_NUM_THREADS"]), *words[5:]))
    return jobs


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
