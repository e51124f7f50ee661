"""List the engines that can run a model, each with the settings that are worth trying."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import peers
from ruamel.yaml import YAML

from halfpint.converters import incompatibilities, options
from halfpint.converters.exporting import export_model
from halfpint.formats.model_file import ModelFile

NATIVE = "halfpint, native int8"
LIBRARY = "libhalfpint, int8"  # Like the other engines, it protects no spans.
BATCH_SIZES = (8, 16, 32, 64, 128, 256)
BERGAMOT_WORDS = (400, 512, 1024, 2048, 4096)  # It needs three times `max-length-break`.
# CTranslate2 takes MKL only on Intel's CPUs unless it is told to, and packs weights only then.
CTRANSLATE2_BACKENDS = {
    "oneDNN": {"CT2_USE_MKL": "0"},
    "MKL": {"CT2_USE_MKL": "1", "CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"},
}


@dataclass(frozen=True)
class Timing:
    """A `Timing` holds the measurements of one run of stopwatch.py."""

    first_seconds: float  # From the start of the process to its first translation.
    seconds: float
    latencies: list[float]
    output: list[str]
    peak_bytes: int


@dataclass(frozen=True)
class System:
    """A `System` is an engine with one choice of settings."""

    name: str
    batch: str
    peer: str
    settings: dict[str, object]
    variables: dict[str, str] = field(default_factory=dict)

    def time(self, lines: list[str], latency_lines: int) -> Timing:
        """Measure throughput, latency and memory in a separate process."""
        python = sys.executable if self.peer in ("halfpint", "library") else peers.python(self.peer)
        job = {"peer": self.peer, "settings": self.settings, "lines": lines}
        start = perf_counter()
        with subprocess.Popen(
            [python, peers.HERE / "stopwatch.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | self.variables,
        ) as process:
            process.stdin.write(json.dumps(job | {"latency_lines": latency_lines}).encode())
            process.stdin.close()
            process.stdout.readline()
            first_seconds = perf_counter() - start
            measured = process.stdout.read()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, self.name)
        return Timing(first_seconds, **json.loads(measured))


def candidates(path: Path, calibration: list[str], scratch: Path) -> Iterator[System]:
    """Yield the systems that can run a binarized model. PyTorch uses fp32, its fastest dtype."""
    for name, engine, dtype in (
        (NATIVE, "native", "int8"),
        ("halfpint, PyTorch fp32", "torch", "fp32"),
    ):
        for size in BATCH_SIZES if engine == "native" else BATCH_SIZES[3:5]:
            settings = {"model": str(path), "dtype": dtype, "engine": engine, "batch_size": size}
            yield System(name, f"{size} lines", "halfpint", settings)

    for size in BATCH_SIZES[1:4]:
        yield System(LIBRARY, f"{size} lines", "library", {"model": str(path), "batch_size": size})

    shape = ModelFile.load(path).architecture
    if not any(incompatibilities(shape, "bergamot")):
        export_model(path, "bergamot", folder := scratch / "bergamot", calibration)
        exported = YAML(typ="safe").load(folder / "config.yml")
        del exported["alignment"]  # It takes time, and the others give none.
        for words in BERGAMOT_WORDS:
            config = folder / f"{words}.yml"
            overrides = {"mini-batch-words": words, "ssplit-mode": "sentence"}
            config.write_bytes(options.yaml_lines(exported | overrides))
            yield System("Bergamot", f"{words} pieces", "bergamot", {"config": str(config)})
        patterns = {"model": "model.*", "vocabulary": "vocab.*", "shortlist": "lex.*"}
        files = {part: str(next(folder.glob(pattern))) for part, pattern in patterns.items()}
        sizes = {key: getattr(shape, key) for key in ("encoder_layers", "decoder_layers", "heads")}
        yield System("slimt", "its own", "slimt", {"files": files, **sizes})
        yield System("fxtranslate", "1 line", "fxtranslate", {"files": files})

    if not any(incompatibilities(shape, "ctranslate2")):
        export_model(path, "ctranslate2", folder := scratch / "ctranslate2", [])
        for backend, variables in CTRANSLATE2_BACKENDS.items():
            for size in BATCH_SIZES[1:]:
                settings = {"folder": str(folder), "compute_type": "int8", "batch_size": size}
                batch = f"{size} lines, {backend}"
                yield System("CTranslate2 int8", batch, "ctranslate2", settings, variables)
