"""Test the engine cross-compiled for 64-bit Arm, under qemu. `make test-native` runs these."""

import subprocess

import numpy as np
import pytest

import builds
from halfpint.inference.torch_engine import TorchEngine
from helpers import DTYPES, ROOT, random_ids, random_model, sparser

pytestmark = pytest.mark.native

SENTENCES = random_ids(19, longest=8)


@pytest.fixture(scope="module")
def driver():
    return builds.build(
        "arm",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        "-DCMAKE_C_FLAGS=-static",
        "-DCMAKE_CXX_FLAGS=-O2 -static -Werror",
        project=ROOT / "tests/engine/programs",
    ).joinpath("driver")


def run_driver(driver, cpu, model, dtype, folder):
    """Run the driver on an emulated `cpu`, and return each kernel's token log-probabilities."""
    model.save(folder / "model")
    output = subprocess.check_output(
        ["qemu-aarch64", "-cpu", cpu, driver, folder / "model", dtype],
        input="\n".join(" ".join(map(str, ids)) for ids in SENTENCES),
        text=True,
    )
    return {
        name: np.array(log_probs, float) for name, *log_probs in map(str.split, output.splitlines())
    }


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("decoder", "width", "feed_forward"), [("ssru", 64, 128), ("attention", 22, 37)]
)
def test_neon_matches_the_reference(driver, tmp_path, decoder, width, feed_forward, dtype):
    model = random_model(decoder, width=width, feed_forward=feed_forward)
    model = (sparser(model) if decoder == "attention" else model).binarized()
    by_kernel = run_driver(driver, "neoverse-n1", model, dtype, tmp_path)
    assert list(by_kernel) == ["neon", "portable"]
    expected = TorchEngine(model, dtype, 1).log_probabilities(SENTENCES, SENTENCES, batch_size=32)
    for log_probs in by_kernel.values():
        errors = np.abs(log_probs - np.concatenate(expected))
        assert errors.max() < (1e-4 if dtype == "fp32" else 0.1)
        assert np.median(errors) < 1e-5
    assert dtype != "int8" or by_kernel["neon"].tolist() == by_kernel["portable"].tolist()


def test_a_cpu_without_dotprod_gets_the_portable_kernel(driver, tmp_path):
    by_kernel = run_driver(driver, "cortex-a53", random_model().binarized(), "int8", tmp_path)
    assert list(by_kernel) == ["portable"]
