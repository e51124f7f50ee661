"""Test the C++ text handling against its reference in Python, on the same search."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import Translator
from halfpint.inference import native
from halfpint.inference.sentence_translator import SearchOptions, translate_sentences
from halfpint.inference.translator import build_engine
from halfpint.text.normalize import normalize
from helpers import random_dag, random_model, sentences, vocabulary

SOURCES = [
    *sentences(40),
    "dog",
    "Dogs dogs",
    "the dog",
    "ha ha ha ha!",
    "你好 é",
    "a a a",
    "Henry VIII",
    "Nooooo",
    "100",
]


def looping_model(family, seed):
    """Return a model that writes a few pieces over and over, in many patterns."""
    random = np.random.default_rng(seed)
    favoured = [*random.choice(vocabulary().pieces()[266:], 1 + seed % 5), "</s>"]
    favoured += [[], [","], ["<0xC3>", "<0xA9>", "<0x0A>"], ["<0xCC>", "<0x81>", "<0x2D>"]][
        seed % 4
    ]
    favour = {piece: 3 + random.random() for piece in favoured}
    return random_dag(favour=favour) if family == "dag" else random_model(favour=favour)


def assert_both_agree(model, texts, beam=1):
    engine, options = build_engine(model, "int8", "native", 1), SearchOptions(8, beam, scores=True)
    assert engine.has_tokenizer
    expected = translate_sentences(engine, texts, model, options)
    assert engine.translate_sentences(texts, model, options) == expected


@pytest.mark.parametrize("family", ["transformer", "dag"])
@pytest.mark.parametrize("seed", range(12))
def test_loops_are_removed_alike(family, seed):
    model = replace(looping_model(family, seed), target_language=["de", "de", "tr-TR"][seed % 3])
    assert_both_agree(model, SOURCES, beam=1 + seed % 2 * 3)


@given(st.lists(st.text(max_size=30).map(normalize), min_size=1, max_size=4))
def test_any_text_is_tokenized_alike(texts):
    assert_both_agree(random_model(width=8, favour={"</s>": 2.5}), texts)


def test_a_build_without_the_tokenizer_translates_alike(models, monkeypatch):
    expected = Translator(models["int8"]).translate(SOURCES)
    monkeypatch.delattr(native.load_extension(), "SentenceTranslator")
    translator = Translator(models["int8"])
    assert not translator.engine().has_tokenizer
    assert translator.translate(SOURCES) == expected
