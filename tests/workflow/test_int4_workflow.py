"""Run the workflow with 4-bit quantization."""

import numpy as np

from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from helpers import sentences
from project import Project


def test_a_run_finetunes_for_4_bits_and_adding_8_bits_retrains_nothing(tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        config |= {"quantize": {"bits": 4}, "shortlist": {"frequent": 400}}
    assert "model.int4.safetensors" in project.run("all").rpartition("To translate")[2]
    summary = project.summary()
    assert [system["stage"] for system in summary["systems"]] == ["fp32", "ptq4", "int4"]
    assert summary["shortlists_4bit"]["student"]["kept"]
    assert summary["systems"][2]["shortlist_bytes"] > 0

    ptq4, qat4, int4 = (ModelFile.load(project.model(name)) for name in ("ptq4", "qat4", "int4"))
    assert int4.finetuned
    np.testing.assert_equal(int4.grid("embedding.weight"), ptq4.grid("embedding.weight"))
    np.testing.assert_equal(int4.tensors, qat4.binarized().tensors)
    lines = sentences(10)
    expected = Translator(project.model("qat4"), "int8").translate(lines)
    assert Translator(project.model("int4")).translate(lines) == expected

    with project.config() as config:
        config["quantize"] = {"bits": [8, 4]}
    planned = project.planned("all")
    assert "finetune_student" in planned
    assert not planned & {"train_student", "finetune_student_4bit", "binarize_student_4bit"}
