"""Test that spans survive, and that errors are fixed, whatever the engine returns."""

import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from scripted_engine import ScriptedEngine, ascii_vocabulary, translate_scripted

SPANS = ["<b>", "</b>", "<br/>", "%s", "%d", "{a}", "http://a.b/c", "3.5", "12", "🐕", "$user"]
PARTS = st.lists(st.sampled_from([*SPANS, *["dog", "The", "cat.", ",", "⟦1⟧"] * 2]), max_size=9)


MODELS = pytest.mark.parametrize(
    "flags", [{}, {"guided_alignment": True}, {"guided_alignment": True, "placeholders": True}]
)


@MODELS
@given(source=PARTS, output=PARTS, separator=st.sampled_from(["", " "]))
def test_whatever_a_model_writes_each_span_comes_out_once(flags, source, output, separator):
    line = " ".join(source)
    assume(not re.search(r"\d%[sd]\w", separator.join(output)))  # As in `50%discount`.
    translation, _ = translate_scripted(line, lambda _: separator.join(output), **flags)
    for text in ("<b>", "</b>", "<br/>", "%s", "%d", "{a}", "$user", "⟦1⟧", "http://a.b/c"):
        assert translation.count(text) == source.count(text)
    for text in ("🐕", "3.5", "12"):
        assert translation.count(text) >= source.count(text)
    assert re.findall("%[sd]", translation) == re.findall("%[sd]", line)


@MODELS
@given(
    parts=st.lists(st.sampled_from([*SPANS, "dog", "Cat. ", " ", "!", "(", "é", "-"]), max_size=12)
)
def test_a_model_that_copies_gives_the_line_back(flags, parts):
    line = " ".join("".join(parts).split())
    translation, _ = translate_scripted(line, **flags)  # A label's later words are lowercased.
    arrange = sorted if flags else str  # A span with no mask goes to the edge of a word.
    assert arrange(translation.replace(" ", "").lower()) == arrange(line.replace(" ", "").lower())
    assert re.findall("<.*?>", translation) == re.findall("<.*?>", line)


def test_a_label_in_tags_keeps_its_capital():
    assert translate_scripted("<b>Cat</b>") == ("<b>Cat</b>", ["cat"])


def test_a_model_that_knows_placeholder_pieces_gets_the_whole_sentence_and_may_reorder():
    outputs = {"Send ⟦0⟧ boxes to ⟦1⟧ ⟦2⟧now⟦3⟧.": "⟦2⟧ Nun ⟦3⟧ nach ⟦1⟧ ⟦0⟧ Kisten senden."}
    translation, _ = translate_scripted(
        "Send %1$d boxes to {{city}} <b>now</b>.", lambda text: outputs.get(text, "?")
    )
    assert translation == "<b>Nun</b> nach {{city}} %1$d Kisten senden."


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("It costs 417.35 now.", "Es kostet 41.3 jetzt.", "Es kostet 417.35 jetzt."),
        ("He has 1,000.5 now.", "Er hat 1.000,5.", "Er hat 1.000,5."),
        ("He has 10,000 now.", "Er hat 10 000.", "Er hat 10 000."),
        ("It takes 3-4 days.", "Es dauert 3 bis 4 Tage.", "Es dauert 3 bis 4 Tage."),
        ("It takes 3 to 4 days.", "Es dauert 3-4 Tage.", "Es dauert 3-4 Tage."),
        ("It has 25 dogs and 130 cats.", "١٣٠ قطة و ٢٥ كلبا", "١٣٠ قطة و ٢٥ كلبا"),
        ("It has 3.26 million.", "有326万。", "有326万。"),
        ("Prices rose by half.", "Fiyatlar %50 arttı.", "Fiyatlar %50 arttı."),
        ("Prices rose 50% then.", "Fiyatlar %50 arttı.", "Fiyatlar %50 arttı."),
        ("Open %s now.", "%s을 여십시오.", "%s을 여십시오."),
        (
            "I know those at work.",
            "Ich kenne die, die die Arbeit tun.",
            "Ich kenne die, die die Arbeit tun.",
        ),
        ("Twelve dogs see 3 cats.", "12 Hunde sehen 3 Katzen.", "12 Hunde sehen 3 Katzen."),
        ("The dog runs.", "Der %s Hund ⟦3⟧ rennt<b>.", "Der Hund rennt."),
        ("<p><b>The dog runs.</b></p> 🐕", "Er rennt.", "<p><b>Er rennt.</b></p> 🐕"),
        ("dog", "Ein Hund Hunde eines Hund.", "Ein Hund."),
        ("slowly", "nach und nach", "nach und nach"),
        ("The dog sees it.", "Er sieht den, sieht den, sieht den Ball.", "Er sieht den Ball."),
        (
            "No, no, no he says.",
            "Nein, nein, nein, nein sagt er.",
            "Nein, nein, nein, nein sagt er.",
        ),
    ],
)
@pytest.mark.parametrize("guided", [False, True])
def test_postprocessing_fixes_numbers_markup_and_repetitions(line, output, expected, guided):
    assert translate_scripted(line, lambda _: output, guided_alignment=guided)[0] == expected


def test_a_reduplicating_language_keeps_its_doubled_words():
    assert translate_scripted("Bye.", lambda _: "Güle güle.", target="tr")[0] == "Güle güle."


def test_entities_that_are_letters_reach_the_model_as_letters():
    assert (
        translate_scripted("The dog&apos;s &#65;pple &amp; it.")[0] == "The dog's Apple &amp; it."
    )


def test_dropped_tags_go_around_the_word_that_depends_most_on_their_content(monkeypatch):
    decode = ascii_vocabulary().decode

    def log_probabilities(_, sources, targets, **__):
        """Make `Speichern` unlikely if the source lacks `Save`."""
        ids = targets[0]
        ends = [len(decode(ids[: count + 1])) for count in range(len(ids))]
        penalties = [-5.0 * (len("Jetzt ") < end <= len("Jetzt Speichern")) for end in ends]
        return [[0.0] * len(ids) if "Save" in decode(source) else penalties for source in sources]

    monkeypatch.setattr(ScriptedEngine, "log_probabilities", log_probabilities)
    translation, _ = translate_scripted("Press <b>Save</b> now.", lambda _: "Jetzt Speichern tun.")
    assert translation == "Jetzt <b>Speichern</b> tun."


def test_a_pair_of_tags_that_held_words_never_comes_out_empty():
    translation, _ = translate_scripted("A <b>big</b> dog <i>runs</i>.", lambda _: "Er ist da.")
    assert re.fullmatch(r".*<b>.*\w.*</b>.*<i>.*\w.*</i>.*", translation)
