"""Empty this machine's German gettext catalogues, fill them again, and check them with msgfmt."""

import subprocess
from pathlib import Path

import polib
import pytest

from halfpint import Translator
from helpers import random_model

pytestmark = pytest.mark.slow

CATALOGUES = sorted(Path("/usr/share/locale/de/LC_MESSAGES").glob("*.mo"))


def msgfmt_errors(path):
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", path]
    lines = subprocess.run(command, capture_output=True, check=False).stderr.decode().splitlines()
    return [line for line in lines if "warning" not in line]


def emptied(compiled, folder):
    """Return a catalogue with no translations. MO files have no flags, so `%` sets one."""
    path = folder / "original.po"
    subprocess.run(
        ["msgunfmt", compiled, "--force-po", "-o", path], capture_output=True, check=True
    )
    catalogue = polib.pofile(str(path))
    for entry in catalogue:
        entry.flags = ["c-format"] if "%" in entry.msgid + entry.msgid_plural else []
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    catalogue.metadata["Content-Type"] = "text/plain; charset=UTF-8"
    return str(catalogue)


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    random_model(favour={"</s>": 3}).binarized().save(path)
    return Translator(path, threads=1)


@pytest.mark.parametrize("compiled", CATALOGUES, ids=lambda path: path.stem)
def test_msgfmt_accepts_the_filled_catalogue(translator, compiled, tmp_path):
    (filled,) = translator.translate([emptied(compiled, tmp_path)], format="po")
    (path := tmp_path / "filled.po").write_bytes(filled.encode())
    assert msgfmt_errors(path) == []
    catalogue = polib.pofile(str(path))
    assert len(catalogue.fuzzy_entries()) >= 0.99 * len(catalogue) - 3
