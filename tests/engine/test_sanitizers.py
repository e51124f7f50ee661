"""Rerun the engine's tests on sanitized builds. `make test-native` runs these."""

import subprocess
import sys

import pytest

from helpers import ROOT, environment

pytestmark = pytest.mark.native

TEST_FILES = [
    "tests/engine/test_native.py",
    "tests/engine/test_native_dag.py",
    "tests/engine/test_native_safety.py",
    "tests/engine/test_sentence_translator.py",
    "tests/engine/test_shortlist.py",
    "tests/engine/test_training.py",
]


@pytest.mark.parametrize(
    ("sanitizers", "runtime", "selection"),
    [
        ("address,undefined,float-cast-overflow", "libasan.so", ""),
        ("thread", "libtsan.so", "(threads or callers or ctrl_c) and not simde"),
    ],
)
def test_the_sanitizers_find_nothing(sanitizers, runtime, selection, tmp_path):
    # SentencePiece is not instrumented, so its own locking would look like races.
    (tmp_path / "suppressions").write_text("called_from_lib:_sentencepiece\n")
    # Python itself is not sanitized, so the runtime has to be loaded before it.
    libraries = (
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in (runtime, "libstdc++.so")
    )
    variables = environment(
        TEST_SANITIZERS=sanitizers,
        LD_PRELOAD=" ".join(libraries),
        ASAN_OPTIONS="detect_leaks=0:max_allocation_size_mb=256",  # Python leaks by design.
        TSAN_OPTIONS=f"halt_on_error=1 suppressions={tmp_path / 'suppressions'}",
        OPENBLAS_NUM_THREADS="1",
    )
    command = [sys.executable, "-m", "pytest", "-x", "--capture=sys", "-k", selection, *TEST_FILES]
    result = subprocess.run(command, cwd=ROOT, env=variables, check=False)
    assert result.returncode == 0
