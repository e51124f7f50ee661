"""Run the workflow with 4-bit quantization."""

import numpy as np

from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from helpers import sentences


def test_a_run_finetunes_for_4_bits_and_adding_8_bits_retrains_nothing(copy):
    for variant in ("qat8", "ptq8", "int8"):
        copy.model(variant).unlink()
    with copy.config() as config:
        config |= {"quantize": {"bits": 4}, "shortlist": {"frequent": 400}}
    assert "model.int4.safetensors" in copy.run("all").rpartition("To translate")[2]
    summary = copy.summary()
    assert [system["stage"] for system in summary["systems"]] == ["fp32", "ptq4", "int4"]
    assert summary["shortlists_4bit"]["student"]["kept"]
    assert summary["systems"][2]["shortlist_bytes"] > 0

    ptq4, qat4, int4 = (ModelFile.load(copy.model(name)) for name in ("ptq4", "qat4", "int4"))
    assert int4.finetuned
    np.testing.assert_equal(int4.grid("embedding.weight"), ptq4.grid("embedding.weight"))
    np.testing.assert_equal(int4.tensors, qat4.binarized().tensors)
    lines = sentences(10)
    expected = Translator(copy.model("qat4"), "int8").translate(lines)
    assert Translator(copy.model("int4")).translate(lines) == expected

    with copy.config() as config:
        config["quantize"] = {"bits": [8, 4]}
    planned = copy.planned("all")
    assert "finetune_student" in planned
    assert not planned & {"train_student", "finetune_student_4bit", "binarize_student_4bit"}
