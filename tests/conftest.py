import shutil
import sys

import pytest
import torch
from hypothesis import settings

import builds
from halfpint.inference import native
from helpers import random_model
from trainings import prepare

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
if builds.SANITIZERS:
    sys.modules[native.EXTENSION] = builds.build_extension(simde=False)


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HALFPINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HALFPINT_DEVICE", "cpu")
    monkeypatch.delenv("HALFPINT_KERNEL", raising=False)
    monkeypatch.delenv("HALFPINT_TRAINING_KERNEL", raising=False)


@pytest.fixture(params=["native", "torch"])
def each_backend(request, monkeypatch):
    """Run a test on the C++ training engine, where this CPU has one, and on PyTorch."""
    if request.param == "torch":
        monkeypatch.setenv("HALFPINT_TRAINING_KERNEL", "torch")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Return the fp32 and the int8 file of one random model."""
    folder = tmp_path_factory.mktemp("models")
    paths = {kind: folder / f"model.{kind}.safetensors" for kind in ("fp32", "int8")}
    random_model().save(paths["fp32"])
    random_model().binarized().save(paths["int8"])
    return paths


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("prepared"))


@pytest.fixture
def folder(prepared, tmp_path):
    """Return a run's folder that is ready to train in."""
    return shutil.copytree(prepared, tmp_path / "run")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # It loads slowly, and few tests need it.

    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
