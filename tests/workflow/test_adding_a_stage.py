"""Follow docs/internals/adding-a-stage.md in a copy of the repository, and run the new stage."""

import re
import shutil
import subprocess

import pytest

from halfpint.utils.files import read_json
from helpers import ROOT, environment
from project import Project, python_without_halfpint


@pytest.mark.slow
def test_the_walk_throughs_stage_gets_a_command_a_target_and_a_line_on_the_console(tmp_path):
    clone = tmp_path / "clone"
    for name in ("scripts", "rules", "profiles", "envs", "config"):
        shutil.copytree(ROOT / name, clone / name, symlinks=True)
    shutil.copy(ROOT / "Snakefile", clone)
    page = (ROOT / "docs/internals/adding-a-stage.md").read_text()
    blocks = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 3
    for name, code in blocks:
        path = clone / name
        path.write_text(
            path.read_text().replace("}\n", f"{code}}}\n", 1) if path.exists() else code
        )

    project, python = Project.create(tmp_path / "project"), python_without_halfpint(tmp_path)
    result = subprocess.run(
        [python, "-m", "halfpint", "run", "--configfile", project.config_file, "count"],
        cwd=project.folder,
        env=environment(PYTHONPATH=str(clone / "scripts")),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    tokens = read_json(project.results / "data/test/toy.count.json")["tokens"]
    assert re.search(rf"\[3/3\] count_tokens .* toy has {tokens} tokens", result.stdout)
