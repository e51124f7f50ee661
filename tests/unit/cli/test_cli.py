import tomllib

import pytest

from halfpint import cli
from helpers import ROOT, assert_one_clear_line, halfpint


@pytest.mark.parametrize("command", [*cli.COMMANDS, *cli.WORKFLOW_COMMANDS])
def test_every_command_has_help_with_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert f"  halfpint {command}" in capsys.readouterr().out.replace("| ", "  ")


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert halfpint("--version").stdout == f"halfpint {version}\n"


def test_a_command_that_a_light_install_cannot_run_says_what_it_needs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pydantic'] = None")
    result = halfpint("import", "folder", "--output", "x", PYTHONPATH=str(tmp_path))
    assert_one_clear_line(result, "pydantic", "pip install")
