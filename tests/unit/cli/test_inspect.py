"""Test `halfpint inspect`."""

import json
from dataclasses import replace

from halfpint.cli import main
from helpers import random_model


def test_inspect_prints_the_metadata(models, capsys):
    assert main(["inspect", str(models["int8"]), "--json"]) == 0
    metadata = json.loads(capsys.readouterr().out)
    expected = {
        "kind": "int8",
        "format_version": 1,
        "parameters": sum(tensor.size for tensor in random_model().tensors.values()),
        "bytes": models["int8"].stat().st_size,
        "shortlist_bytes": 0,
        "languages": {"source": "en", "target": "de"},
    }
    assert metadata.items() >= expected.items()


def test_inspect_explains_why_a_finetuned_file_did_not_shrink(tmp_path, capsys):
    path = tmp_path / "model.qat8.safetensors"
    replace(random_model(), kind="qat8", finetuned=True).save(path)
    assert main(["inspect", str(path)]) == 0
    text = capsys.readouterr().out
    assert "fp32, trained for 8 bits" in text
    assert "model.int8.safetensors" in text
