"""Test how spans are placed by guided alignment, on an engine whose attention is known."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint.text.glossary import Glossary
from halfpint.text.inline_terms import annotate
from scripted_engine import translate_scripted

LEXICON = {
    **{"Den": "the", "roten": "red", "Ball": "ball", "hat": "has", "er": "He", "gesehen": "seen"},
    **{"Fußballer": "soccer player", "im": "outdoors", "Freien": "outdoors", "zwei": "2"},
    **{"你": "you", "好": "good", "我": "I", "很": "very", "Bal": "ball", "Ein": "A"},
}
OUTPUT = "Den roten Ball hat er gesehen."


def translate(line, output=OUTPUT, **options):
    options = {"lexicon": LEXICON, "guided_alignment": True} | options
    translation, inputs = translate_scripted(line, lambda _: output, **options)
    assert len(inputs) == 1 or (options["inline_terms"] and len(inputs) == 2)
    return translation


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("He has seen the <b>red</b> ball.", "Den <b>roten</b> Ball hat er gesehen."),
        ("He has <i>seen</i> <b>the red ball</b>.", "<b>Den roten Ball</b> hat er <i>gesehen</i>."),
        (
            "<i>He</i> has seen <a>the <b>red</b> ball</a>.",
            "<a>Den <b>roten</b> Ball</a> hat <i>er</i> gesehen.",
        ),
        ("He has seen the <b><i>ball</i></b>.", "Den roten <b><i>Ball</i></b> hat er gesehen."),
        ("He has seen the <b>ba</b>ll.", "Den roten <b>Ball</b> hat er gesehen."),
        ("He has seen the [red ball](a.md).", "Den [roten Ball](a.md) hat er gesehen."),
        ("He has seen the <img/> red ball.", "Den <img/> roten Ball hat er gesehen."),
        ("He has seen 🐕 the red ball.", "🐕 Den roten Ball hat er gesehen."),
        ("He</b> has seen <i>the red ball.", "</b>Den roten Ball hat er <i>gesehen."),
    ],
)
def test_tags_move_with_their_words_after_one_search(line, expected):
    assert translate(line).replace(" ", "") == expected.replace(" ", "")
    if "<i>the" not in line:
        assert translate(line) == expected


def test_a_link_that_goes_on_in_the_next_sentence_takes_in_no_other():
    line = "He has <a>seen</a> the <a>red ball."
    assert translate(line).replace(" ", "") == "DenrotenBallhater<a>gesehen</a><a>."


def test_one_word_may_become_two_and_two_one():
    line, output = "A <b>soccer player</b> is <i>outdoors</i>.", "Ein Fußballer ist im Freien."
    lexicon = LEXICON | {"ist": "is"}
    assert translate(line, output, lexicon=lexicon) == "Ein <b>Fußballer</b> ist <i>im Freien</i>."


def test_tags_that_swap_places_nest_in_a_script_without_spaces():
    assert (
        translate("I <b>very</b> <i>good</i> you", "我好很你", target="zh")
        == "我<i>好</i><b>很</b>你"
    )


def test_a_mask_that_was_translated_or_garbled_is_replaced():
    assert translate("He has 2 of them.", "er hat zwei") == "er hat 2"
    garbled = LEXICON | {"Em": "MP3", "Peh": "MP3"}
    assert translate("He has MP3 now.", "er hat Em Peh", lexicon=garbled) == "er hat MP3"


def test_a_garbled_or_repeated_option_comes_out_once():
    lexicon = LEXICON | {"-": "- all", "alle": "all"}
    assert translate("He has --all now.", "er hat --alle", lexicon=lexicon) == "er hat --all"
    assert translate("He has -r now.", "er hat -r -r -r") == "er hat -r"


def test_only_a_model_that_learned_placeholder_pieces_gets_them():
    line = "He has seen <b>{colour}</b> at https://example.org/a/long/path now."
    for placeholders, masked in [
        (True, "He has seen ⟦0⟧ at ⟦1⟧ now."),
        (False, "He has seen {colour} at now."),
    ]:
        flags = {"guided_alignment": True, "placeholders": placeholders}
        assert translate_scripted(line, **flags) == (line, [masked])


def trees(depth):
    leaves = st.sampled_from(["red", "ball", "seen", "He", "<img/>", "%s", "%d", "7", ","])
    element = (
        st.builds("<{0}>{1}</{0}>".format, st.sampled_from("abi"), trees(depth - 1))
        if depth
        else leaves
    )
    return st.lists(leaves | element, max_size=3).map(" ".join)


@pytest.mark.parametrize("placeholders", [False, True])
@given(
    line=trees(2),
    output=st.lists(st.sampled_from([*LEXICON, "7", "%d", "⟦0⟧", "⟦1⟧", "."]), max_size=6),
)
def test_whatever_the_attention_tags_nest_as_in_the_source(placeholders, line, output):
    def nesting(text):
        elements = ElementTree.fromstring(f"<root>{text}</root>").iter()
        return sorted((parent.tag, child.tag) for parent in elements for child in parent)

    flags = {"guided_alignment": True, "placeholders": placeholders}
    translation, _ = translate_scripted(line, lambda _: " ".join(output), lexicon=LEXICON, **flags)
    assert nesting(translation) == nesting(line)
    assert re.findall("%[sd]", translation) == re.findall("%[sd]", line)


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize(
    ("target", "term", "output", "expected"),
    [
        ("de", "rot", "Den roten Ball", "Den roten Ball"),
        ("de", "rot", "Roter Ball", "Roter Ball"),
        ("de", "hell rot", "Den hellen roten Ball", "Den hellen roten Ball"),
        ("pl", "czerwony", "Den czerwonego Ball", "Den czerwonego Ball"),
    ],
)
def test_an_inline_term_may_be_inflected(guided, target, term, output, expected):
    options = {"glossary": Glossary([("red", term)]), "inline_terms": True, "target": target}
    result = translate_scripted(
        "See the red ball", lambda _: output, guided_alignment=guided, **options
    )
    assert result == (expected, [f"See the {annotate('red', term)} ball"])


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize(
    ("term", "written"),
    [
        ("Kugel", "Bal"),
        ("Kugel", "Kuge"),
        ("Kugel", "Kugen"),
        ("Kugel", "Kugelo"),
        ("Kugel", "Kugelschreiber"),
        ("ball", "balls"),
    ],
)
def test_a_term_replaces_what_is_no_inflection_of_it(inline, term, written):
    options = {"glossary": Glossary([("ball", term)]), "inline_terms": inline}
    lexicon = LEXICON | {written: "ball", "Den": "the ball"}
    translation = translate(
        "He has the ball.", f"er hat Den {written}.", lexicon=lexicon, **options
    )
    assert translation == f"er hat Den {term}."


@pytest.mark.parametrize(
    ("term", "seen"),
    [("iPad Pro", "ball"), ("Node.js", "ball"), ("R2-D2", "ball"), ("ball", "⟦0⟧")],
)
def test_a_name_is_not_given_inline(term, seen):
    flags = dict.fromkeys(("guided_alignment", "placeholders", "inline_terms"), True)
    result = translate_scripted(
        "He has the ball now.", glossary=Glossary([("ball", term)]), **flags
    )
    assert result == (f"He has the {term} now.", [f"He has the {seen} now."])


def test_an_inline_term_may_begin_a_compound_and_spares_short_words():
    options = {"glossary": Glossary([("ball", "Kugel")]), "inline_terms": True}
    lexicon = LEXICON | {
        "Kugelspiel": "ball Kugel game",
        "nie": "ball",
        "Ballspiel": "ball",
    }
    for output, expected in [("Kugelspiel", "Kugelspiel"), ("nie Ballspiel", "nie Kugel")]:
        assert (
            translate("The ball game is never on.", output, lexicon=lexicon, **options) == expected
        )


def test_a_term_that_is_inserted_before_another_gets_a_space():
    options = {"glossary": Glossary([("red", "rot"), ("ball", "Kugel")]), "inline_terms": True}
    lexicon = LEXICON | {"Kugel": "ball Kugel"}
    assert translate("Red is the ball.", "Kugel", lexicon=lexicon, **options) == "Rot Kugel"


def test_a_sentence_that_lost_its_inline_term_is_translated_again_without_it():
    options = {"glossary": Glossary([("ball", "Kugel")]), "inline_terms": True, "lexicon": LEXICON}
    outputs = {
        f"He has the {annotate('ball', 'Kugel')}.": "Ku.",
        "He has the ball.": "er hat Ball.",
    }
    result = translate_scripted("He has the ball.", outputs.get, guided_alignment=True, **options)
    assert result == ("er hat Kugel.", list(outputs))


def test_an_inline_term_that_opens_the_sentence_gets_a_capital():
    options = {"glossary": Glossary([("red", "rot")]), "inline_terms": True}
    assert translate("Red balls are here.", "roten Ball", **options) == "Roten Ball"


def test_adjacent_pairs_of_tags_keep_the_space_between_them():
    line = "He has <b>seen</b> <i>https://example.org/a/long/path</i>"
    assert "</b> <i>" in translate(line, "er hat gesehen")


def test_the_marks_of_an_inline_term_never_come_out():
    options = {"glossary": Glossary([("ball", "Kugel")]), "inline_terms": True}
    for output in ("", f"Die {annotate('ball', 'Kugel')}"):
        translation = translate("He has the ball.", output, **options)
        assert translation.isprintable()
        assert "Kugel" in translation
