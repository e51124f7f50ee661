import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import Translator
from halfpint.text.layout import flatten, split_blocks


@given(
    st.lists(st.sampled_from(["a dog runs", "It", ".", " ", "   ", "\t", "\n", "\r\n", "`"])).map(
        "".join
    )
)
def test_a_translation_that_is_its_source_gives_the_text_back(text):
    assert "".join(block.wrap(block.text) for block in split_blocks(text)) == text


def test_a_wrapped_sentence_is_translated_whole_and_wrapped_again():
    (block,) = split_blocks("The dog that we\n  saw in the park\nruns.\n")
    assert block.text == "The dog that we saw in the park runs."
    assert (
        block.wrap("Der Hund, den wir im Park sahen, rennt.")
        == "Der Hund, den wir\n  im Park sahen,\nrennt.\n"
    )
    assert block.wrap("Hund") == "Hund\n"


@pytest.mark.parametrize("text", ["the dog: ", "  -v\tthe dog\n", "a\n\nb\n", "\r\n", "a    b"])
def test_the_api_keeps_edges_tabs_and_line_breaks(models, text):
    (translation,) = Translator(models["int8"]).translate([text])
    layout = re.compile(r"\A\s+|\s+\Z|\s*[\t\n]\s*| {3,}")
    assert layout.findall(translation) == layout.findall(text)


def test_a_sentence_goes_on_before_a_name_but_a_list_does_not():
    assert len(list(split_blocks("A man walks with\nJohn in the park."))) == 1
    assert len(list(split_blocks("Open the big file\nClose the big file"))) == 2


def test_an_icu_choice_keeps_its_lines(models):
    (translation,) = Translator(models["int8"]).translate(
        ["{n, plural,\n  one {a}\n  other {b}\n}"]
    )
    assert re.fullmatch(r"\{n, plural,\n  one \{.+\}\n  other \{.+\}\n\}", translation)


def test_flattening_spares_code():
    assert flatten(" Run\t`a   b`   now ") == "Run `a   b` now"
