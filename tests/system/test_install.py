"""Test halfpint as users install it, outside the checkout. The git URL gives the last commit."""

import json
import shutil
import subprocess
import venv

import pytest
import requests

from cluster import cluster
from helpers import BIN, FIXTURES, ROOT, environment, pairs
from samples import WRITERS
from serving import serving

pytestmark = pytest.mark.install

MODEL = FIXTURES / "format-1/model.int8.safetensors"
LOCK = str(ROOT / "envs/lock.txt")


class Installation:
    def __init__(self, folder):
        venv.create(folder, with_pip=True)
        self.folder = folder

    def call(self, program, *arguments, cwd=None, stdin="", succeeds=True, **variables):
        result = subprocess.run(
            [self.folder / "bin" / program, *arguments],
            cwd=cwd or self.folder,
            env=environment(PIP_CONSTRAINT=LOCK, PIP_BUILD_CONSTRAINT=LOCK, **variables),
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    def size(self):
        return sum(path.lstat().st_size for path in self.folder.rglob("*"))

    def translate(self, **options):
        return self.call(
            "halfpint", "translate", "--model", MODEL, stdin="A <b>dog</b>.\n", **options
        )


def path_without_compilers(folder):
    """Return a PATH that has the shell and its basic commands, and nothing else."""
    for name in ("sh", "bash", "env", "cat", "mkdir", "rm", "tee", "touch", "which"):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [BIN / "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT]
    subprocess.run(command, env=environment(PIP_BUILD_CONSTRAINT=LOCK), check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("full"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_does_the_whole_job_in_any_folder_and_on_slurm(origin, wheel, full, tmp_path_factory):
    full.call("pip", "uninstall", "--yes", "halfpint")
    full.call("pip", "install", wheel if origin == "wheel" else f"git+{ROOT.as_uri()}")
    folder = tmp_path_factory.mktemp("any folder")
    (folder / "memory.tmx").write_text(WRITERS["a.tmx"](pairs(200)))
    path = path_without_compilers(tmp_path_factory.mktemp("path"))
    full.call("halfpint", "init", "memory.tmx", cwd=folder, PATH=path)
    full.call("halfpint", "run", cwd=folder, PATH=path)

    quick = [
        "name=queued",
        "students={student: {train: {updates: 20}}}",
        "evaluate={dtypes: [int8]}",
    ]
    polling = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]
    with cluster(tmp_path_factory.mktemp("slurm")) as variables:
        arguments = [
            "run",
            "--verbose",
            "--profile",
            "profiles/slurm",
            *polling,
            "--config",
            *quick,
        ]
        assert "SLURM jobid" in full.call("halfpint", *arguments, cwd=folder, **variables).stderr

    for results in (folder / "results/en-de", folder / "results/queued"):
        assert "<svg" in (results / "report/index.html").read_text()
        assert str(full.folder) in (results / "logs/train_student.student.log").read_text()
        summary = json.loads((results / "report/summary.json").read_text())
        assert {system["engine"] for system in summary["systems"]} == {"native"}


def test_an_install_that_only_translates_has_no_torch_and_is_small(wheel, tmp_path):
    light = Installation(tmp_path)
    empty = light.size()  # This is pip, and before Python 3.12 setuptools.
    light.call("pip", "install", "-r", ROOT / "envs/translate.txt")
    light.call("pip", "install", "--no-deps", wheel)
    result = light.translate()
    assert "</b>" in result.stdout
    assert not result.stderr
    light.call("python", "-c", "import torch", succeeds=False)
    assert light.size() - empty < 100e6


def test_an_install_that_serves_has_no_torch(wheel, tmp_path):
    light = Installation(tmp_path)
    light.call("pip", "install", "-r", ROOT / "envs/serve.txt")
    light.call("pip", "install", "--no-deps", wheel)
    light.call("python", "-c", "import torch", succeeds=False)
    (tmp_path / "terms.csv").write_text("dog,Dackel\n")
    arguments = ["--model", MODEL, "--glossary", tmp_path / "terms.csv"]
    with serving(*arguments, program=tmp_path / "bin/halfpint") as server:
        assert "<textarea" in requests.get(server.url, timeout=60).text
        for name, content in (("a.po", 'msgid "dog"\nmsgstr ""\n'), ("a.md", "# dog")):
            fields, files = {"source": "en", "target": "de"}, {"file": (name, content)}
            answer = requests.post(f"{server.url}/translate_file", fields, files=files, timeout=60)
            assert "Dackel" in requests.get(answer.json()["translatedFileUrl"], timeout=60).text


def test_with_no_compiler_it_says_which_engine_it_has_or_lacks(full, tmp_path):
    bare = Installation(tmp_path / "bare")
    building = ["wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    bare.call("pip", *building, CXX=str(tmp_path / "no-compiler"))
    bare.call("pip", "install", "-r", ROOT / "envs/translate.txt")
    bare.call("pip", "install", "--no-deps", plain := next(tmp_path.glob("*.whl")))
    (line,) = bare.translate(succeeds=False).stderr.splitlines()
    assert "compiler" in line
    assert "pip install torch" in line

    full.call("pip", "uninstall", "--yes", "halfpint")
    full.call("pip", "install", plain)
    result = full.translate()
    assert "</b>" in result.stdout
    assert "translating with PyTorch" in result.stderr
