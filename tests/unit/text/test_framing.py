"""Test what is taken from a line before the model sees it, and what is mended afterwards."""

import pytest

from scripted_engine import translate_scripted


@pytest.mark.parametrize("marker", ["- ", "• ", "a) ", "(iv) ", "12. ", "1.2. ", "> - [x] ", "## "])
def test_a_lists_marker_stays_in_front(marker):
    result = translate_scripted(f"{marker}The dog sees a cat.", lambda _: "Er sieht sie.")
    assert result == (f"{marker}Er sieht sie.", ["The dog sees a cat."])


@pytest.mark.parametrize(
    ("line", "language"),
    [("3. Mai ist gut.", "de"), ("A. Lind runs.", "en"), ("z. B. ein Hund", "de")],
)
def test_an_ordinal_or_an_initial_is_no_marker(line, language):
    assert translate_scripted(line, language=language)[1][0][:2] == line[:2]


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("Two _men", "Zwei Männer", "Zwei _Männer"),
        ("Two &men", "Zwei Herren & Co", "&Zwei Herren  Co"),
        ("Sa_ve %s", "%s archivieren", "%s archi_vieren"),
        ("~Print...", "你好...", "你好(~P)..."),
    ],
)
def test_an_accelerator_comes_back_once(line, output, expected):
    translation, inputs = translate_scripted(line, lambda _: output)
    assert translation.split() == expected.split()
    assert not set("_&~") & set("".join(inputs))


@pytest.mark.parametrize(
    "line",
    [
        "the R&D",
        "Open user_id",
        "Max_size is low",
        "Salt&pepper",
        "set max_size",
        "a &amp; b",
        "{a_b}",
        "AT&T and Q&A",
    ],
)
def test_other_signs_are_no_accelerators(line):
    assert translate_scripted(line)[0] == line


@pytest.mark.parametrize("line", ["The black&nbsp;dog runs.", "The bl\xadack d&shy;og\u200b runs."])
def test_invisible_characters_neither_join_nor_split_words(line):
    assert translate_scripted(line)[1] == ["The black dog runs."]


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("It is a “red” ball.", "Es ist ein „roter Ball.", "Es ist ein roter Ball."),
        ('It says "a red ball".', "Da steht „ein roter Ball.", "Da steht „ein roter Ball“."),
        ('It is 5" long.', 'Es ist 5" lang.', 'Es ist 5" lang.'),
        ("It is a (red) ball.", "Es ist ein) Ball.", "Es ist ein Ball."),
        ("A black dog…", "Ein Hund.", "Ein Hund…"),
        ("A statue of Henry VIII.", "HadySSSSSSSSSSSSSSSS VIII.", "HadySS VIII."),
    ],
)
def test_marks_and_letters_are_not_left_over(line, output, expected):
    assert translate_scripted(line, lambda _: output)[0] == expected


def test_a_label_is_translated_as_its_lower_case_word_and_keeps_its_capital():
    assert translate_scripted("Dog", lambda _: "chien") == ("Chien", ["dog"])


@pytest.mark.parametrize(
    "line",
    [
        "{n, plural, one {# dog runs} other {# dog run 7 miles}}",
        "A dog has {n, plural, offset:1 =0 {no dog} other { # dog of {who} }} now.",
        "{g, select, a {{n, plural, one {# dog} other {{x} dog #}}} other {a dog}}",
    ],
)
def test_each_branch_of_a_choice_is_translated(line):
    translation, _ = translate_scripted(line, lambda text: text.replace("dog", "Hund"))
    assert translation == line.replace("dog", "Hund")
