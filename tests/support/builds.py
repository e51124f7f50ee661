"""Make other builds of the native engine: emulated, sanitized, or for another CPU."""

import os
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location

import nanobind

from halfpint.utils.locks import acquire_lock, lock_file
from helpers import BIN, ROOT, environment

SOURCES = os.environ.get("HALFPINT_SOURCES", ROOT / "build/sources")
SANITIZERS = os.environ.get("TEST_SANITIZERS")  # test_sanitizers.py sets it, as for -fsanitize.


def build(name, *options, project=ROOT):
    """Configure and build a project in build/NAME with these CMake options. Return the folder."""
    folder = ROOT / "build" / name
    variables = environment(PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}", LD_PRELOAD="")
    configure = ["-S", project, "-B", folder, "-GNinja", "-DCMAKE_BUILD_TYPE=Tested", *options]
    configure.append(f"-DHALFPINT_SOURCES={SOURCES}")
    with acquire_lock(lock_file(folder), wait=True):  # Two test workers may ask for the same build.
        for arguments in (configure, ["--build", folder]):
            subprocess.run(["cmake", *arguments], env=variables, check=True)
    return folder


def build_extension(*, simde):
    """Build and import a copy of `_native`, with the sanitizers that TEST_SANITIZERS names."""
    name, flags = "simde" if simde else "real", "-O1"
    if SANITIZERS:
        name += "-" + SANITIZERS.replace(",", "-")
        flags += f" -g1 -fsanitize={SANITIZERS} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    folder = build(
        name,
        f"-DHALFPINT_SIMDE={simde}",
        f"-DHALFPINT_TEXT={not simde}",  # The kernels' tests need no tokenizer.
        f"-DCMAKE_CXX_FLAGS={flags}",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dnanobind_DIR={nanobind.cmake_dir()}",
    )
    spec = spec_from_file_location(f"{name}._native", next(folder.glob("_native*.so")))
    extension = module_from_spec(spec)
    spec.loader.exec_module(extension)
    return extension
