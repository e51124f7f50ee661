"""Test each format with a translator that changes known words, and with an untrained model."""

import json
import re
import subprocess
from xml.etree import ElementTree

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from halfpint import HalfpintError, Translator, documents
from halfpint.documents.encoding import decode
from halfpint.documents.parts import Languages, render, texts_of
from helpers import random_model

HOSTILE = """<script>a</script> & "b" 'c' ]]> *d* [e](f) `g` | \\ 5% %n {0 $h"""

# `dog` is to be translated, and `pup` is not. `«…»` is what the translation adds.
HTML = """<!DOCTYPE html>
<html><head><title>dog</title><style>pup {}</style><script>if (pup<b) {}</script></head>
<p class=pup>A <b>dog</b> &amp; <a href="/pup?a&amp;b" title="dog">dog <img alt="dog"></a>.<br>
<p translate=no>pup <b title="pup">pup</b><p>dog <code>pup  pup</code> &lt;0&gt;<!-- pup -->&nbsp;
<div class="notranslate"><div>pup</div>pup</div><pre>pup</pre><input placeholder="dog">
<p <%= pup %> title="{{ pup }}">dog <%= pup "a" %> {{ pup && a }} <?php if ($pup->a > 1) { ?>
"""
MARKDOWN = """---
# pup
last-pup: pup
---
# dog #

> A **dog** and [the dog
> of ours](pup.md "pup") with `pup  pup`, <pup@a.org> and [dog][pup].\\
> A dog \\* ![dog](pup.png)

1. _dog_ <b>dog</b> snake_case
- [ ] dog

| dog | dog \\| dog |
|---|---|

> [!NOTE]
> A dog at https://a.org/pup_(pup) $pup_i^2$ [[pup]] {{< pup >}} <code class="a">pup</code>

:::pup
**A dog *dog***
:::

    pup

```pup
pup
```
<p>dog</p>

[pup]: http://pup
"""
JSON = """{"pup": {"pup" : ["dog", 1e999, null, "\\"dog\\"\\n"]}, "@pup": {"description": "pup"}}"""
NOT_CHROME = """{"pup": {"message": "dog", "title": "dog"}}"""
CHROME = """{"pup": {"message": "dog", "description": "pup"}}"""
XLIFF_1 = """<?xml version='1.0'?>
<x:xliff version="1.2" xmlns:x="urn:x"><x:file original="pup"« target-language="de"»><x:body>
  <x:trans-unit id="é"><!-- pup -->
    <x:source>A <x:g id="1">cur</x:g> &amp; <x:ph id="2">pup</x:ph><x:x id="3"/></x:source>«
    <x:target STATE>A <x:g id="1">Cur</x:g> &amp; <x:ph id="2">pup</x:ph><x:x id="3"/></x:target>»
    <x:alt-trans><x:source>pup</x:source></x:alt-trans>
  </x:trans-unit>
  <x:trans-unit id="2"><x:source>pup</x:source><x:target>pup</x:target></x:trans-unit>
  <x:trans-unit id="3"><x:source>cur</x:source>
  <x:target a='>'« STATE»>«Cur»</x:target></x:trans-unit>
  <x:group translate="no"><x:trans-unit id="4"><x:source>pup</x:source></x:trans-unit></x:group>
</x:body></x:file></x:xliff>""".replace(
    "STATE", 'state="needs-review-translation" state-qualifier="mt-suggestion"'
)
XLIFF_2 = """<xliff version="2.0" trgLang="de-AT"><file><unit>
<segment« state="translated" subState="halfpint:machine"»><source><pc id="1">cur</pc></source>\
«<target><pc id="1">Cur</pc></target>»</segment>
<segment state="final"><source>pup</source><target>Welpe</target></segment>
</unit></file></xliff>"""
PO = """# pup
msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=3; plural=n%10==1 ? 0 : n==2 ? 1 : 2;\\n"
"Language: de\\n"

#: pup.c:1
#,« fuzzy,» c-format
msgid "One cur\\n"
msgid_plural "%d curs in %<PRIu64>\\n"
msgstr[0] "«%d Curs in %<PRIu64>\\n»"
msgstr[1] "%d Welpen in %<PRIu64>\\n"
msgstr[2] "«%d Curs in %<PRIu64>\\n»"

#~ msgid "pup"
#~ msgstr ""

«#, fuzzy
»#| msgid "pup"
msgctxt "pup"
msgid ""
"\\"cur\\"\\a\\n"
"\\tcur\\\\"
msgstr ""«
"\\"Cur\\"\\a\\n"
"\\tCur\\\\"»

msgid "translator-credits"
msgstr ""
"""
SAMPLES = [
    *[
        ("html", HTML),
        ("markdown", MARKDOWN),
        ("json", JSON),
        ("json", CHROME),
        ("json", NOT_CHROME),
    ],
    *[("xliff", XLIFF_1), ("xliff", XLIFF_2), ("po", PO)],
]
IDS = [f"{name}-{index}" for index, (name, _) in enumerate(SAMPLES)]


def source_of(sample):
    return re.sub("«.*?»", "", sample, flags=re.DOTALL)


def translate(text, file_format, respond=str):
    parts = documents.parse(text, file_format, Languages("en", "de"), "FILE")
    return render(parts, map(respond, texts_of(parts)))


def check_with_msgfmt(catalogue):
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
    result = subprocess.run(command, input=catalogue.encode(), capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(("file_format", "sample"), SAMPLES, ids=IDS)
def test_only_the_text_changes(file_format, sample, newline):
    def respond(text):
        return text.replace("dog", "Dog").replace("cur", "Cur").replace("pup", "WRONG")

    expected = re.sub("[«»]", "", sample).replace("dog", "Dog").replace("\n", newline)
    assert translate(source_of(sample).replace("\n", newline), file_format, respond) == expected


def structure(text, file_format):
    if file_format == "json":
        return json.loads(text, object_hook=lambda entries: sorted(entries))
    if file_format == "xliff":
        return sorted(element.tag for element in ElementTree.fromstring(text).iter())
    if file_format == "markdown":
        text = MarkdownIt().enable("table").render(text)
    tree = lxml.html.fromstring(text)
    return sorted(
        (str(node.tag), node.get("href") or "", sorted(node.keys())) for node in tree.iter()
    )


@pytest.mark.parametrize(("file_format", "sample"), SAMPLES[:-1], ids=IDS[:-1])
def test_a_models_output_stays_text(file_format, sample):
    source = source_of(sample)
    hostile = translate(source, file_format, lambda text: f"1. {HOSTILE} {text}")
    assert structure(hostile, file_format) == structure(translate(source, file_format), file_format)


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    path = tmp_path_factory.mktemp("untrained") / "model"
    random_model(favour={"</s>": 3}).save(path)
    return Translator(path, threads=1)


@pytest.mark.parametrize(("file_format", "sample"), SAMPLES, ids=IDS)
def test_an_untrained_model_breaks_no_document(untrained, file_format, sample):
    source = source_of(sample)
    (translation,) = untrained.translate([source], format=file_format)
    assert translation.count("pup") == sample.count("pup")
    if file_format == "po":
        check_with_msgfmt(translation)
    else:
        assert structure(translation, file_format) == structure(
            translate(source, file_format), file_format
        )


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("c-format", "%s has % d of %-5.*f, 5%% and %<PRIu64>"),
        ("c-format", "%2$s and %1$d"),
        ("python-format", "%(a)s and %(b)5d"),
        ("python-brace-format", "{a} and {b!r:>5}"),
        ("sh-format", "$a and ${b}"),
        ("qt-format", "%1 and %2"),
    ],
)
@pytest.mark.parametrize("noise", ["50% der", "%n {x} $y }"])
def test_a_translation_has_its_messages_directives_and_no_others(flag, message, noise):
    def respond(text):
        return " ".join([noise, *reversed(text.split())])

    catalogue = translate(f'#, {flag}\nmsgid "{message}"\nmsgstr ""\n', "po", respond)
    assert "fuzzy" in catalogue
    check_with_msgfmt(catalogue)


def test_a_template_gets_its_language_charset_and_plural_forms():
    header = "Content-Type: text/plain; charset=CHARSET\\nPlural-Forms: nplurals=INTEGER;\\n"
    entry = 'msgid "a dog"\nmsgid_plural "dogs"\nmsgstr[0] ""\n'
    catalogue = translate(f'msgid ""\nmsgstr "{header}"\n\n{entry}', "po")
    check_with_msgfmt(catalogue)
    assert '"Language: de\\n"' in catalogue
    assert catalogue.endswith('msgstr[0] "a dog"\nmsgstr[1] "dogs"\n')
    assert translate(catalogue, "po", str.upper) == catalogue


def test_a_po_file_may_be_laid_out_in_any_valid_way():
    header = (
        'domain "a"\nmsgid "" msgstr "Language: de_DE.UTF-8\\nContent-Type: charset=UTF-8\\n"\n'
    )
    entry = '#, c-format\n#,{} no-wrap\nmsgid\n"a % d" msgstr "{}" # Note\n'
    translation = translate(header + entry.format("", ""), "po", lambda text: f"{text} %")
    assert translation == header + entry.format(" fuzzy,", "a % d ")


@pytest.mark.parametrize(
    ("file_format", "text"),
    [
        ("html", "<nav><a>Home</a> |\n<b><a>Our <i>dogs</i></a></b></nav>"),
        ("markdown", "[![Home](a)](b) [Our *dogs*](c)"),
    ],
)
def test_elements_with_no_words_between_them_are_translated_one_by_one(file_format, text):
    texts = texts_of(documents.parse(text, file_format, Languages("en", "de"), "FILE"))
    assert [re.sub(r"</?\d+>", "", text) for text in texts] == ["Home", "Our dogs"]


def test_a_link_whose_text_is_its_label_keeps_that_label():
    assert translate("[dog]\n\n[dog]: a", "markdown", str.upper) == "[DOG][dog]\n\n[dog]: a"


@pytest.mark.parametrize(
    ("file_format", "text", "message"),
    [
        ("po", 'msgid "a"\nmsgstr "b\n', "line 2: not valid PO"),
        ("po", '\nmsgid "a"\n', "line 2: .* lacks its msgid or msgstr"),
        ("po", 'msgid ""\nmsgstr "Language: fr\\n"\n', "line 1: it has the language fr"),
        ("xliff", "<xliff>\n<file></xliff>", "line 2: not valid XML: mismatched tag"),
        ("xliff", '<!DOCTYPE a [<!ENTITY a "b">]><xliff/>', "line 1: it declares an entity"),
        ("xliff", "<xliff>" + "<g>" * 500, "line 1: elements are nested"),
        ("xliff", '<xliff version="2" srcLang="fr"/>', "line 1: it has the language fr"),
        ("html", "\n&#" + "1" * 5_000, "line 2: no character has this number"),
        ("xliff", "<tmx/>", "line 1: its root is <tmx>"),
        ("json", '{\n"a": "b",\n}', r"line \d: not valid JSON"),
        ("json", "[" * 100_000, "line 1: its values are nested"),
        ("html", "<p>a\n<!-- b", "line 2: a tag or comment is never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_gets_its_line_and_cause(file_format, text, message):
    with pytest.raises(HalfpintError, match=f"^FILE, {message}"):
        translate(text, file_format)


@pytest.mark.parametrize(("file_format", "sample"), SAMPLES, ids=IDS)
@given(data=st.data())
def test_a_damaged_file_gives_an_error_or_a_translation(file_format, sample, data):
    source = source_of(sample)
    start = data.draw(st.integers(0, len(source)))
    noise = data.draw(st.text('<>"\\\n[]{}#*`&;/ \0é', max_size=3))
    damaged = source[:start] + noise + source[start + data.draw(st.integers(0, 20)) :]
    try:
        outcome = translate(damaged, file_format)
    except HalfpintError as error:
        outcome = re.match(r"FILE, line \d+: ", str(error))
    assert outcome


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "latin1", "us-ascii"])
def test_a_file_keeps_its_encoding(codec):
    letter = "e" if "ascii" in codec else "é"
    text = f'<?xml version="1.0" encoding="{codec.removesuffix("-sig")}"?><a>{letter}</a>'
    decoded = decode(text.encode(codec), "xliff", "FILE")
    assert decoded.text == text
    assert decoded.encode(f"{text}ä„你") == f"{text}ä„你".encode(codec, "xmlcharrefreplace")
