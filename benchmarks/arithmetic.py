"""Count the operations that a translation needs, and measure how many this CPU can do."""

import platform
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from halfpint.formats.model_file import EMBEDDING, ModelFile
from halfpint.formats.vocabulary import EOS


def peak_operations() -> float:
    """Build and run limit.cpp, and return one core's peak of 8-bit operations a second."""
    march = "-march=native" if platform.machine() == "x86_64" else "-march=armv8.2-a+dotprod"
    with TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("limit.cpp"), f"{folder}/limit"
        subprocess.run(["c++", "-std=c++17", "-O2", march, source, "-o", program], check=True)
        return float(subprocess.check_output(program))


def count_operations(model: ModelFile, sources: list[str], translations: list[str]) -> int:
    """Return the operations in the GEMMs with weights: with shortlists, no padding, no sparsity."""
    per_source_token = per_target_token = total = 0
    for name, (outputs, inputs) in model.matrices.items():
        if name.startswith("encoder") or ".context.key" in name or ".context.value" in name:
            per_source_token += outputs * inputs
        elif name != EMBEDDING:
            per_target_token += outputs * inputs
    shape = model.architecture
    for pair in zip(sources, translations, strict=True):
        source, target = ([*model.vocabulary.encode(line), EOS] for line in pair)
        pieces = int(model.shortlist.allowed(source).sum()) if model.shortlist else shape.vocab_size
        total += len(source) * per_source_token
        total += len(target) * (per_target_token + pieces * shape.width)
    return 2 * total
