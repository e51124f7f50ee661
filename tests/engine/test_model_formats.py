"""Test that both engines run every released version of the model format, 4 bits included."""

import json

import numpy as np
import pytest

from halfpint import Translator
from halfpint.formats.model_file import ModelFile
from halfpint.inference.native import NativeEngine
from halfpint.inference.torch_engine import TorchEngine
from helpers import (
    DTYPES,
    FIXTURES,
    random_ids,
    random_model,
)


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_format_1_still_loads_and_gives_the_same_scores(kind, engine):
    expected = json.loads((FIXTURES / "format-1/expected.json").read_text())
    translator = Translator(FIXTURES / f"format-1/model.{kind}.safetensors", "fp32", engine)
    source, target = (
        [*translator.model.vocabulary.encode(expected[side]), 0] for side in ("source", "target")
    )
    (scores,) = translator.engine().log_probabilities([source], [target], batch_size=1)
    assert scores == pytest.approx(expected[kind], abs=1e-3)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_format_2_still_loads_and_gives_the_same_translation(engine):
    expected = json.loads((FIXTURES / "format-2/expected.json").read_text())
    translator = Translator(FIXTURES / "format-2/model.int8.safetensors", "fp32", engine)
    assert (translator.model.format_version, translator.model.scales) == (2, "tensor")
    ((text, score),) = translator.translate_with_scores([expected["source"]])
    assert (text, score) == (expected["translation"], pytest.approx(expected["score"], abs=1e-3))


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("kind", ["qat4", "int4"])
def test_format_3_still_loads_and_gives_the_same_scores(kind, engine):
    expected = json.loads((FIXTURES / "format-3/expected.json").read_text())
    translator = Translator(FIXTURES / f"format-3/model.{kind}.safetensors", "fp32", engine)
    assert (translator.model.format_version, translator.model.kind) == (3, kind)
    (scores,) = translator.engine().log_probabilities(*expected["ids"], batch_size=1)
    assert scores == pytest.approx(expected[kind], abs=1e-3)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_format_4_still_loads_and_gives_the_scores_that_transformers_gave(engine):
    expected = json.loads((FIXTURES / "format-4/expected.json").read_text())
    translator = Translator(FIXTURES / "format-4/model.fp32.safetensors", "fp32", engine)
    vocabulary = translator.model.vocabulary
    assert (translator.model.format_version, vocabulary.tag) == (4, ">>deu<<")
    source, target = (
        vocabulary.encode_source(expected["source"]),
        vocabulary.target.encode(expected["target"]),
    )
    (scores,) = translator.engine().log_probabilities([source], [[*target, 0]], batch_size=1)
    assert scores == pytest.approx(expected["scores"], abs=1e-3)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_format_5_still_loads_and_gives_the_same_scores(engine):
    expected = json.loads((FIXTURES / "format-5/expected.json").read_text())
    translator = Translator(FIXTURES / "format-5/model.int8.safetensors", "fp32", engine)
    assert (translator.model.format_version, translator.model.architecture.type) == (5, "dag")
    (scores,) = translator.engine().log_probabilities(*expected["ids"], batch_size=1)
    assert scores == pytest.approx(expected["scores"], abs=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_both_engines_run_a_4_bit_file_like_its_dequantized_weights(tmp_path, dtype):
    random_model(width=22, feed_forward=37).binarized(4).save(tmp_path / "model")
    model, ids = ModelFile.load(tmp_path / "model"), random_ids(6)
    expected, *actual = (
        np.concatenate(engine.log_probabilities(ids, ids, batch_size=6))
        for engine in (
            TorchEngine(model.as_fp32(), "fp32", 1),
            TorchEngine(model, dtype, 1),
            NativeEngine(model, dtype, 1),
        )
    )
    assert np.abs(actual - expected).max() < (1e-4 if dtype == "fp32" else 0.15)
