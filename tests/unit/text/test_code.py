"""Test which parts of a line count as code, and that they survive."""

import pytest

from halfpint.text.spans import find_spans
from scripted_engine import translate_scripted

CODE = [
    *["%firstName%", "%user.name%", "%id%", ":Count", "$(name)", "@:dog", "--output=FILE"],
    *["IMG_1.PNG", "main.c", r"\\server\share", "HttpClient", "CTRL+S", "Ctrl-C", "Ctrl + S"],
    *["--no-verify", "-v", "--format=json", "max_wal_senders", "__init__", "PG_DATA", "getName"],
    *["photo.jpeg", "a.tar.gz", ".bashrc", "*.po", "os.path.join", "main()", "std::sort"],
    *["/var/lib/data", "~/.config/", "../up", "docs/dog.md", "Ctrl+S", "Ctrl+Shift+F5"],
    *["@blackdog", "#topic", "VIII", "%count%", "%#@dogs@", "<%= count %>", ":count", "$t(a.b)"],
    *["`make  dog`", "``a ` b``", "<code>a <b>dog</b></code>", "<script>if (a) b</script>"],
    *['<span translate="no">black dog</span>', "<i class='a notranslate'>dog</i>"],
]


@pytest.mark.parametrize("code", CODE)
@pytest.mark.parametrize("output", ["Es rennt.", "Es max_wal --no rennt photo.", "⟦0⟧ ⟦0⟧"])
def test_code_comes_out_unchanged_and_once(code, output):
    translation, _ = translate_scripted(f"The dog sees {code}, and runs.", lambda _: output)
    assert translation.count(code) == 1


@pytest.mark.parametrize(
    "prose",
    [
        "A well-known man - and/or his T-shirt - e.g. in the U.S., at five p.m.",
        "I said: no. McDonald's isn't it.Then he left... and I didn't",
        "Use `this' or `that' here",
        "彼は走る。",
        "-Where is it, w/ him? I don`t think it`s here.",
        "Autoverkauf und -reparatur für MitarbeiterInnen, im Alt-Berliner Stil",
        "les étudiant.es",
    ],
)
def test_prose_has_no_span(prose):
    assert find_spans(prose) == []


def test_a_links_text_is_translated_and_its_target_is_not():
    line = "The [black dog](docs/dog_(a).md) runs."
    translation, _ = translate_scripted(line, lambda text: text.replace("dog", "Hund"))
    assert translation == "The [black Hund](docs/dog_(a).md) runs."


def test_a_unit_that_the_model_lacks_stays_with_its_number():
    translation, _ = translate_scripted("A man has 10 kg of it.", lambda _: "Ein Mann hat 10.")
    assert translation.count("10") == translation.count("10 kg") == 1


@pytest.mark.parametrize(
    "unit", ["`", "`a' ", "<code>", "<%", "[a", "](", "a_", "a/", "/a", "-", "a::"]
)
def test_pathological_lines_end(unit):
    assert len(find_spans(unit * 3_000)) <= 3_000
