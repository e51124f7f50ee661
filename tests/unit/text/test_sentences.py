"""Test how a line is split into sentences, and how their translations are joined."""

import pytest

from halfpint.text.preprocessing import MAX_SENTENCE_TOKENS
from halfpint.text.sentences import split_sentences
from helpers import sentences
from scripted_engine import ascii_vocabulary, translate_scripted


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("en", ["A dog runs.", "Does a cat?", "It does!"]),
        ("de-AT", ["Dr. Lind kommt am 4. Mai."]),
        ("deu_Latn", ["Er wohnt im 3. Stock.", "Gut."]),
        ("en", ["Open file.Name at http://a.org/b.C?d.", "Thanks."]),
        ("en", ["The dog runs.", "eBay sells cats, esp. old ones."]),
        ("gn", ["A dog runs.", "A cat sleeps."]),
    ],
)
def test_sentences_are_translated_one_by_one_on_one_line(language, parts):
    translation, inputs = translate_scripted(" ".join(parts), language=language)
    assert (translation, sorted(inputs)) == (" ".join(parts), sorted(parts))


def test_spaces_between_sentences_follow_the_translation():
    assert translate_scripted("A dog runs. A cat sleeps.", lambda _: "你好。")[0] == "你好。你好。"
    assert translate_scripted("你好。我很好！", lambda _: "Hello.", "zh")[0] == "Hello. Hello."
    assert translate_scripted("我很“好。”你好。", lambda _: "Hello.", "zh")[0].count("Hello.H") == 0
    assert translate_scripted("<li>A dog</li><li>A cat</li>")[1] == ["A dog", "A cat"]


@pytest.mark.parametrize(
    "line", [" ".join(sentences(700)).replace(".", ""), "你好我很" * 900], ids=["en", "zh"]
)
def test_a_very_long_sentence_is_translated_whole_in_parts(line):
    translation, inputs = translate_scripted(line, lambda text: text)
    assert translation == line
    assert len(inputs) > 1
    assert max(len(ascii_vocabulary().encode(text)) for text in inputs) <= MAX_SENTENCE_TOKENS


@pytest.mark.parametrize(
    ("language", "parts"),
    [("ja", ["彼は「はい。そう。」と言った。", "次です。"]), ("km", ["ខ្ញុំទៅ។", "គាត់មក។"])],
)
def test_other_scripts_are_cut_at_their_own_ends_and_outside_quotations(language, parts):
    split = split_sentences("".join(parts), language, [], is_too_long=lambda _: False)
    assert [sentence.text for sentence in split] == parts
