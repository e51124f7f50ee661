"""Test the `Translator` API on both engines, with small random models."""

import pytest

from halfpint import Translator
from halfpint.inference.engine import max_output_length
from helpers import random_model, sentences, vocabulary

ENGINES_AND_BEAMS = [("native", 1), ("native", 3), ("torch", 1), ("torch", 3)]


@pytest.fixture
def biased_translator(tmp_path):
    """Return a factory of translators whose random model favours the pieces in `favour`."""

    def build(engine, favour):
        random_model(favour=favour).save(tmp_path / "model")
        return Translator(tmp_path / "model", engine=engine, threads=1)

    return build


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_lines_without_letters_pass_through(models, engine):
    lines = [" ", "-", "***", "42", "", "3.5 %"]
    translator = Translator(models["fp32"], engine=engine)
    assert translator.translate(lines) == lines
    assert translator.translate([]) == []


def test_auto_follows_the_file_and_prefers_the_native_engine(models):
    assert [Translator(models[variant]).dtype for variant in ("fp32", "int8")] == ["fp32", "int8"]
    assert [Translator(models["int8"]).engine(beam).name for beam in (1, 4)] == ["native"] * 2


@pytest.mark.parametrize(("engine", "beam"), ENGINES_AND_BEAMS)
@pytest.mark.parametrize("favour", [{"</s>": 99}, {"</s>": 99, "▁": 50}, {"<unk>": 99, "</s>": 50}])
def test_a_model_that_favours_eos_never_gives_an_empty_translation(
    biased_translator, engine, beam, favour
):
    translations = biased_translator(engine, favour).translate(sentences(3), beam=beam)
    assert all(text.strip() and "⁇" not in text for text in translations)


@pytest.mark.parametrize(("engine", "beam"), ENGINES_AND_BEAMS)
def test_a_model_that_never_ends_is_capped(biased_translator, engine, beam):
    lines = sentences(3)
    limits = [max_output_length([*vocabulary().encode(line), 0]) for line in lines]
    assert biased_translator(engine, {".": 99}).translate(lines, beam=beam) == [
        "." * limit for limit in limits
    ]


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("piece", ["<0xC3>", "<0x80>", "<0x0A>", "<0x0D>", "<0x00>"])
def test_byte_pieces_never_break_the_line_or_its_encoding(biased_translator, engine, piece):
    (text,) = biased_translator(engine, {piece: 99}).translate(["A dog."])
    assert text
    assert text.encode().decode().isprintable()
