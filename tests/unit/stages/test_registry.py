"""Test that the registry, the stage modules and the rule files agree."""

import re
import subprocess
import sys

from halfpint.pipeline.job import job_types
from halfpint.stages import STAGES
from helpers import ROOT


def test_every_stage_has_one_module_and_one_rule_file():
    assert {path.stem for path in (ROOT / "scripts/halfpint/stages").glob("[a-z]*.py")} == {*STAGES}
    assert {path.stem for path in (ROOT / "rules").iterdir()} == {*STAGES, "estimate"}


def test_every_target_has_a_rule():
    rules = "".join(path.read_text() for path in [ROOT / "Snakefile", *(ROOT / "rules").iterdir()])
    target_rules = re.findall(r'rule (\w+):\n +input:\n +targets\["\1"\]', rules)
    assert set(target_rules) == {name for job_type in job_types() for name in job_type.targets}


def test_loading_the_stages_imports_nothing_heavy():
    code = "import sys, halfpint.stages as stages; stages.load_stages(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers", "matplotlib", "sacrebleu", "snakemake"} & set(modules)
