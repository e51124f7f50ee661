"""How much arithmetic a translation needs, and how much this CPU can do."""

import platform
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from halfpint.formats.model_file import EMBEDDING, ModelFile
from halfpint.formats.vocabulary import EOS


def limit() -> float:
    """In 8-bit operations a second, on one core."""
    native = "-march=native" if platform.machine() == "x86_64" else "-march=armv8.2-a+dotprod"
    with TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("limit.cpp"), f"{folder}/limit"
        subprocess.run(["c++", "-std=c++17", "-O2", native, source, "-o", program], check=True)
        return float(subprocess.check_output(program))


def operations(model: ModelFile, sources: list[str], translations: list[str]) -> int:
    """Of the weight products, with each sentence's own shortlist, no padding and no skipping."""
    per_source = per_target = total = 0
    for name, (outputs, inputs) in model.matrices.items():
        if name.startswith("encoder") or ".context.key" in name or ".context.value" in name:
            per_source += outputs * inputs
        elif name != EMBEDDING:
            per_target += outputs * inputs
    shape = model.architecture
    for pair in zip(sources, translations, strict=True):
        source, target = ([*model.vocabulary.encode(line), EOS] for line in pair)
        pieces = int(model.shortlist.allowed(source).sum()) if model.shortlist else shape.vocab_size
        total += len(source) * per_source + len(target) * (per_target + pieces * shape.width)
    return 2 * total
