"""Test the case in which words reach the model."""

import pytest

from halfpint.text.preprocessing import preprocess_line
from helpers import sentences, vocabulary
from scripted_engine import translate_scripted


@pytest.mark.parametrize("case", [str.upper, str.title])
def test_all_caps_and_title_case_are_truecased(case):
    line = max(sentences(5), key=len)
    # This corpus has `The` too often to tell it from a name.
    assert [text.replace(" The", " the") for text in translate_scripted(case(line))[1]] == [line]
    for protected in ("NATO", "我很IT好WHO好。"):
        assert translate_scripted(protected)[1] == [protected]


def test_out_of_vocabulary_capitals_do_not_turn_words_into_spans():
    line = max(sentences(5), key=len)
    assert vocabulary().unknown_characters(line.upper())
    (sentence,) = preprocess_line(line.upper(), "en", vocabulary())
    assert (sentence.text.lower(), sentence.spans) == (line.lower(), [])
