"""Test glossaries and translation memories: their files, and what they do to a translation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint import HalfpintError
from halfpint.data.terminology import read_glossary, read_memory
from halfpint.text.glossary import Glossary
from scripted_engine import translate_scripted

TERMS = {
    "dog": "Köter",
    "black dog": "Rappe",
    "dog food bowl": "Napf",
    "US": "USA",
    "你好": "Hallo",
}
GLOSSARY = Glossary([*TERMS.items(), ("Acme 3", "Acme 3"), ("C++", "C++")])
TBX = """<martif><text><body><termEntry>
<langSet xml:lang="en-US"><tig><term>dog</term></tig><tig><term>hound</term></tig></langSet>
<langSet xml:lang="de"><tig><term>Töle</term><termNote>deprecatedTerm</termNote></tig>
<tig><term>Hund</term></tig><tig><term>Köter</term><termNote>preferredTerm</termNote></tig></langSet>
</termEntry></body></text></martif>"""


def targets_in(glossary, text):
    return [term.target for term in glossary.find_terms(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A Black Dog and a dog's DOG.", ["Rappe", "Köter", "Köter"]),
        ("A black dog food bowl", ["Napf"]),
        ("Dogs and hotdog join us in the US.", ["USA"]),
        ("我你好很 C++ and C", ["Hallo", "C++"]),
    ],
)
def test_whole_words_match_and_the_longest_wins(text, expected):
    assert targets_in(GLOSSARY, text) == expected


@given(
    source=st.lists(
        st.sampled_from(["dog", "black dog", "Acme 3", "runs", "<b>", "%s", "7", "It."])
    ),
    output=st.lists(st.sampled_from(["Hund", "rennt", "⟦0⟧", "⟦1⟧", "3", "Acme", "."]), max_size=6),
)
def test_whatever_a_model_writes_each_term_comes_out(source, output):
    translation, _ = translate_scripted(
        " ".join(source), lambda _: " ".join(output), glossary=GLOSSARY
    )
    for term, target in (("dog", "Köter"), ("black dog", "Rappe"), ("%s", "%s")):
        assert translation.count(target) == source.count(term)
    assert translation.count("Acme 3") >= source.count("Acme 3")


def test_a_translation_that_has_the_term_already_is_left_alone():
    result = translate_scripted(
        "The dog sees it.", lambda _: "Ihn sieht der Köter.", glossary=GLOSSARY
    )
    assert result == ("Ihn sieht der Köter.", ["The dog sees it."])


def test_a_term_in_code_or_in_a_link_is_not_replaced():
    line = "See `dog`, dog.png, {dog} and http://a.org/dog now."
    assert translate_scripted(line, glossary=GLOSSARY)[0] == line


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", "dog\tKöter\n", ["Köter"]),
        ("a.csv", "\ufeffde;note;en\r\nKo\u0308ter;x;dog\r\nKöter;y; dog \r\n", ["Köter"]),
        ("a.tbx", TBX, ["Köter", "Köter"]),
        ("a.txt", "hound\n\n", ["hound"]),
    ],
)
def test_a_glossary_is_read_in_each_format(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert targets_in(read_glossary(tmp_path / name, ("en", "de")), "dog hound") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "dog\tHund\ncat\tKatze\ndog\tKöter\n", "'dog' is 'Hund' and 'Köter'"),
        ("a.tsv", f"dog\t{'Hund ' * 50}\n", "--memory"),
        ("a.tbx", TBX.replace('"de"', '"fr"'), "no terms in both en and de, but in en-US, fr"),
    ],
)
def test_a_bad_glossary_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode())
    with pytest.raises(HalfpintError, match=message):
        read_glossary(tmp_path / name, ("en", "de"))


def test_a_memory_answers_for_lines_sentences_and_labels(tmp_path):
    rows = [
        "en\tde",
        "It runs. It sits.\tBeides.",
        "It runs.\tAlt.",
        "It runs.\tNeu.",
        "Save\tSichern",
    ]
    (tmp_path / "a.tsv").write_text("\n".join(rows))
    memory = read_memory(tmp_path / "a.tsv", ("en", "de")) | {"IT'S “HERE”.": "Hier."}
    for line, expected in {
        "It runs.  It sits.": ("Beides.", []),
        "<p>It runs. It is new.</p>": ("<p>Neu. It is new.</p>", ["It is new."]),
        "It is new. IT'S “HERE”.": ("It is new. Hier.", ["It is new."]),
        "- _Save": ("- _Sichern", []),
    }.items():
        assert translate_scripted(line, memory=memory) == expected
