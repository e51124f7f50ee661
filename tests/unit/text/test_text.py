"""Real text through `Translator`: sentences, case, loops, and what has to survive any model."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from halfpint import Translator
from halfpint.config.distillation import Augment
from halfpint.data.augmentation import Augmenter
from halfpint.data.vocabulary import learn_vocabulary
from halfpint.formats.vocabulary import PLACEHOLDERS
from halfpint.inference.engine import Hypothesis
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.preprocessing import MAX_SENTENCE_PIECES, sentences_of
from halfpint.text.spans import find_spans
from helpers import FIXTURES, halfpint, pairs, random_model, sentences, vocabulary

# Each line, and what its translation has to hold once.
PROTECTED = {
    "Çağrı 🐕 runs.": ["Çağrı", "🐕"],
    "The house has 5 m².": ["5", "m²"],
    "It costs 417.35 €.": ["417.35", "€"],
    "See https://example.org/blue-door": ["https://example.org/blue-door"],
    "Write to ann.lind+x@example.org, or see (www.example.org/a_(b)).": [
        "ann.lind+x@example.org",
        "www.example.org/a_(b)",
    ],
    "See bbc.co.uk/news, o'brien@example.de or http://a.org/Tom’s?a[]=1&b=c now.": [
        *("bbc.co.uk/news", "o'brien@example.de", "http://a.org/Tom’s?a[]=1&b=c")
    ],
    "It is -5 at 5\u202f000 m, and $7 for .25 of it.": ["-5", "5 000", "$7", ".25"],
    r"""The "%s" of %<name>d is in C:\Users\tom.""": ['"%s"', "%<name>d", r"C:\Users\tom"],
    "A <i title='a > b'>dog</i> नमस्ते दुनिया runs.": ["<i title='a > b'>", "नमस्ते दुनिया"],
    "Send %1$d boxes to {{city}}.": ["%1$d", "{{city}}"],
    "Press <b>Save</b>.": ["<b>", "</b>"],
    'The <a href="/a?b=1. C">dog <i>sees</i></a> %(who)s at 10:45 on 2024-05-01.': [
        *('<a href="/a?b=1. C">', "<i>", "</i>", "</a>", "%(who)s", "10:45", "2024-05-01")
    ],
    "A dog " + " and ".join(f"{{p{letter}}}" for letter in "abcdefghijkl"): [
        "{pa}",
        "{pi}",
        "{pl}",
    ],
    "A ⟦0⟧ dog has {n, plural, one {# cat} other {# cats}}.": ["⟦0⟧", "{n, plural, one {# cat}"],
}


class Scripted:
    """An engine that answers with a function of its source's text."""

    def __init__(self, answer, pieces):
        self._answer, self._pieces, self.asked = answer, pieces, []

    def translate(self, sources, **_):
        texts = [self._pieces.decode(source[:-1]) for source in sources]
        self.asked += texts
        return [Hypothesis(self._pieces.encode(self._answer(text)), -1.0) for text in texts]

    def log_probabilities(self, sources, targets, **_):
        return [[-1.0] * len(target) for target in targets]

    def share_out(self, items, _, process):
        return process(list(range(len(items))))


@pytest.fixture(scope="module")
def pieces():
    text = "".join(map(chr, range(33, 127))) + " 你好。我很！"
    return learn_vocabulary([*sentences(300), *[text] * 20], 480, fill=True)


@pytest.fixture(scope="module")
def scripted(pieces):
    def scripted(line, answer=str, language="en", target="de"):
        model = SimpleNamespace(vocabulary=pieces, source_language=language, target_language=target)
        engine = Scripted(answer, pieces)
        return LineTranslator(engine, model, 32).texts([line])[0], engine.asked

    return scripted


@pytest.mark.parametrize(("engine", "beam"), [("native", 1), ("native", 3), ("torch", 1)])
@pytest.mark.parametrize("favoured", ["</s>", "⟦0⟧", "<0x37>"])
def test_spans_survive_a_model_that_learned_nothing(tmp_path, engine, beam, favoured):
    favour = {"</s>": 4, favoured: 5}
    random_model(favour=favour).save(tmp_path / "model")
    translations = Translator(tmp_path / "model", engine=engine, threads=1).translate(
        PROTECTED, beam=beam
    )
    for (line, kept), translation in zip(PROTECTED.items(), translations, strict=True):
        assert all(translation.count(text) == 1 for text in kept), translation
        assert re.findall("</?[abi]\\b", translation) == re.findall("</?[abi]\\b", line)
        assert translation.count("⟦") == line.count("⟦")
        assert "⁇" not in translation


def test_spans_survive_the_command_and_a_model_of_the_first_format():
    model = FIXTURES / "format-1/model.int8.safetensors"
    result = halfpint("translate", "--model", model, stdin="\n".join(PROTECTED))
    for kept, translation in zip(PROTECTED.values(), result.stdout.splitlines(), strict=True):
        assert all(translation.count(text) == 1 for text in kept), translation


SPANS = ["<b>", "</b>", "<br/>", "%s", "%d", "{a}", "http://a.b/c", "3.5", "12", "🐕", "$user"]
PARTS = st.lists(st.sampled_from([*SPANS, *["dog", "The", "cat.", ",", "⟦1⟧"] * 2]), max_size=9)


@given(source=PARTS, answer=PARTS, glue=st.sampled_from(["", " "]))
def test_whatever_a_model_writes_each_span_comes_out_once(scripted, source, answer, glue):
    line = " ".join(source)
    assume(not re.search(r"\d%[sd]\w", glue.join(answer)))  # As in `50%discount`.
    translation, _ = scripted(line, lambda _: glue.join(answer))
    for text in ("<b>", "</b>", "<br/>", "%s", "%d", "{a}", "$user", "⟦1⟧", "http://a.b/c"):
        assert translation.count(text) == source.count(text)
    for text in ("🐕", "3.5", "12"):
        assert translation.count(text) >= source.count(text)
    assert re.findall("%[sd]", translation) == re.findall("%[sd]", line)


@given(st.lists(st.sampled_from([*SPANS, "dog", "Cat. ", " ", "!", "(", "é", "-"]), max_size=12))
def test_a_model_that_copies_gives_the_line_back(scripted, parts):
    line = " ".join("".join(parts).split())
    assert scripted(line)[0].replace(" ", "") == line.replace(" ", "")


def test_a_model_that_knows_the_pieces_gets_the_whole_sentence_and_may_reorder(scripted):
    answers = {"Send ⟦0⟧ boxes to ⟦1⟧ ⟦2⟧now⟦3⟧.": "⟦2⟧ Nun ⟦3⟧ nach ⟦1⟧ ⟦0⟧ Kisten senden."}
    translation, _ = scripted(
        "Send %1$d boxes to {{city}} <b>now</b>.", lambda own: answers.get(own, "?")
    )
    assert translation == "<b>Nun</b> nach {{city}} %1$d Kisten senden."


@pytest.mark.parametrize(
    ("line", "answer", "expected"),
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
def test_what_is_mended_in_a_translation(scripted, line, answer, expected):
    assert scripted(line, lambda _: answer)[0] == expected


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
def test_sentences_are_translated_one_by_one_on_one_line(scripted, language, parts):
    translation, asked = scripted(" ".join(parts), language=language)
    assert (translation, sorted(asked)) == (" ".join(parts), sorted(parts))


def test_spaces_between_sentences_follow_the_translation(scripted):
    assert scripted("A dog runs. A cat sleeps.", lambda _: "你好。")[0] == "你好。你好。"
    assert scripted("你好。我很好！", lambda _: "Hello.", "zh")[0] == "Hello. Hello."
    assert scripted("我很“好。”你好。", lambda _: "Hello.", "zh")[0].count("Hello.H") == 0
    assert scripted("<li>A dog</li><li>A cat</li>")[1] == ["A dog", "A cat"]


@pytest.mark.parametrize(
    "line", [" ".join(sentences(700)).replace(".", ""), "你好我很" * 900], ids=["en", "zh"]
)
def test_a_very_long_sentence_is_translated_whole_in_parts(scripted, pieces, line):
    translation, asked = scripted(line, lambda own: own)
    assert translation == line
    assert len(asked) > 1
    assert max(len(pieces.encode(own)) for own in asked) <= MAX_SENTENCE_PIECES


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_line_of_5000_words_between_two_short_ones(tmp_path, engine):
    random_model(favour={"</s>": 99, ".": 50}).save(tmp_path / "model")
    long = " ".join(sentences(800))
    assert len(long.split()) > 5_000
    translated = Translator(tmp_path / "model", engine=engine, threads=1).translate(
        ["A dog.", long, "A cat."]
    )
    assert translated == [".", " ".join("." * 800), "."]


@pytest.mark.parametrize("case", [str.upper, str.title])
def test_capitals_reach_the_model_as_it_knows_the_words(scripted, case):
    line = max(sentences(5), key=len)
    # This corpus has `The` too often to tell it from a name.
    assert [own.replace(" The", " the") for own in scripted(case(line))[1]] == [line]
    for kept in ("NATO", "我很IT好WHO好。"):
        assert scripted(kept)[1] == [kept]


def test_capitals_that_the_corpus_lacks_do_not_make_its_words_names():
    line = max(sentences(5), key=len)
    assert vocabulary().unseen(line.upper())
    (sentence,) = sentences_of(line.upper(), "en", vocabulary())
    assert (sentence.text.lower(), sentence.spans) == (line.lower(), [])


def test_a_language_that_doubles_words_may(scripted):
    assert scripted("Bye.", lambda _: "Güle güle.", target="tr")[0] == "Güle güle."


def test_entities_that_are_letters_reach_the_model_as_letters(scripted):
    assert scripted("The dog&apos;s &#65;pple &amp; it.")[0] == "The dog's Apple &amp; it."


@pytest.mark.parametrize(
    "unit", ["<", "<a ", "{", "%", "a.", "a@", "http://", "1.", '<a "', "<!--"]
)
def test_hostile_lines_have_no_more_spans_than_characters(unit):
    assert len(find_spans(unit * 20_000)) <= 20_000  # A quadratic pattern would never finish.


def test_augmentation_teaches_the_pieces_on_a_corpuss_own_placeholders():
    none = dict.fromkeys(Augment.model_fields.keys() - {"copies"}, 0)
    augmenter = Augmenter(Augment(**none | {"placeholders": 1e-9}), vocabulary(), pairs(5), 1)
    pair = "Copy {a} to <b>%s</b>", "In <b>%s</b> {a} kopieren"
    masked = (
        "Copy {} to {}{}{}".format(*PLACEHOLDERS),
        "In {1}{2}{3} {0} kopieren".format(*PLACEHOLDERS),
    )
    assert {augmenter.vary_text(pair) for _ in range(30)} == {pair, masked}


def test_augmentation_leaves_the_case_of_markup_alone():
    none = dict.fromkeys(Augment.model_fields.keys() - {"copies"}, 0)
    augmenter = Augmenter(Augment(**none | {"upper_case": 1}), vocabulary(), pairs(5), 1)
    assert augmenter.vary_text(("Copy <b>%s</b>", "x"))[0] == "COPY <b>%s</b>"
