"""Test that confidences and links reach the user's own text, through all that edits it."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint.text.glossary import Glossary
from halfpint.text.words import find_words
from scripted_engine import scripted_translator

LEXICON = {"Der": "The", "Hund": "dog", "rennt": "runs", "Er": "He", "sieht": "sees"}
OUTPUTS = {"The dog runs.": "Der Hund rennt.", "He sees ⟦0⟧.": "⟦0⟧ sieht Er."}


def align(line, respond=lambda text: OUTPUTS.get(text, text), guided=True, **options):
    flags = {"guided_alignment": guided, "placeholders": True, "words": True}
    translator = scripted_translator(respond, lexicon=LEXICON, **flags, **options)
    return translator.n_best([line])[0][0].to_aligned(line, has_links=guided)


def linked_words(line, aligned):
    return [f"{line[slice(*s)]}-{aligned.text[slice(*t)]}" for s, t in aligned.alignment]


@pytest.mark.parametrize(
    ("line", "links"),
    [
        ("The dog runs.", "The-Der dog-Hund runs-rennt .-."),
        ("- THE  DOG RUNS.", "THE-Der DOG-Hund RUNS-rennt .-."),
        ("The <b>dog</b> runs.", "The-Der dog-Hund runs-rennt .-."),
        (
            "The dog runs. He sees {a_name}.",
            "The-Der dog-Hund runs-rennt .-. {a_name}-{a_name} sees-sieht He-Er .-.",
        ),
        ("***", ""),
    ],
)
def test_links_are_ranges_of_the_line_and_of_its_translation(line, links):
    assert linked_words(line, align(line)) == links.split()


def test_a_recalled_sentence_is_trusted_and_has_no_links():
    line = "The dog is not the dog. The dog runs."
    aligned = align(line, memory={"The dog is not the dog.": "Der Hund ist kein Hund."})
    assert [word.confidence for word in aligned.words[:6]] == [1] * 6
    assert aligned.alignment[1] == ((28, 31), (28, 32))
    assert aligned.origin == "mixed"


def test_a_long_run_of_copied_text_hides_no_later_sentence():
    line = f"The dog runs. {'- 1 ' * 90}. The dog runs. {'🐕 ' * 90}The dog runs."
    assert linked_words(line, align(line)).count("dog-Hund") == 3


def test_an_icu_message_has_the_models_confidence_and_no_links():
    aligned = align("{n, select, a {The dog runs.} other {The dog runs.}}")
    assert [word.confidence for word in aligned.words] == [pytest.approx(math.exp(-1))]
    assert aligned.alignment == []


def test_a_term_is_linked_and_trusted():
    aligned = align("The dog runs.", glossary=Glossary([("dog", "alte Köter")]))
    assert linked_words("The dog runs.", aligned)[1:3] == ["dog-alte", "dog-Köter"]
    assert [word.confidence for word in aligned.words[1:3]] == [1, 1]


@pytest.mark.parametrize("guided", [False, True])
def test_a_words_confidence_is_its_own_tokens_even_after_a_loop_is_removed(guided):
    aligned = align("The dog runs.", lambda _: "Der Hund Hund Hund Hund rennt.", guided)
    assert aligned.text == "Der Hund rennt."
    assert [word.confidence for word in aligned.words] == pytest.approx([1 / 3, 1 / 4, 1 / 5, 1])
    assert (aligned.alignment is not None) == guided


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's 3.5 km, T-shirt.", ["It's", "3.5", "km", ",", "T", "-", "shirt", "."]),
        ("我很好 ok", ["我", "很", "好", "ok"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा", "।"]),
    ],
)
def test_words_in_several_scripts(text, words):
    assert [text[start:end] for start, end in find_words(text)] == words


TEXTS = st.lists(
    st.sampled_from([*LEXICON, "dog", " ", ". ", "<b>", "</b>", "%s", "🐕", "é", "你", "12"])
)


@pytest.mark.parametrize("guided", [False, True])
@given(line=TEXTS.map("".join), output=TEXTS.map("".join))
def test_any_output_has_its_words_in_order(guided, line, output):
    aligned = align(line, lambda _: output, guided)
    plain = scripted_translator(
        lambda _: output, lexicon=LEXICON, guided_alignment=guided, placeholders=True
    )
    assert [aligned.text] == plain.translate([line])
    assert aligned.words == sorted(aligned.words, key=lambda word: word.start)
    for text, start, end, confidence in aligned.words:
        assert aligned.text[start:end] == text
        assert 0 < confidence <= 1
    for source, target in aligned.alignment or ():
        assert line[slice(*source)].strip()
        assert target in [(word.start, word.end) for word in aligned.words]
