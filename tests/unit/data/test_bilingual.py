"""Files that hold both languages."""

import csv
import gzip
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halfpint.config.corpora import BilingualFile
from halfpint.config.data import Data, Languages
from halfpint.data.bilingual import read_bilingual
from halfpint.data.cleaning import prepare_corpus
from halfpint.data.readers import Reading
from halfpint.text.lines import CHUNK_BYTES
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_lines, read_tsv
from helpers import pairs
from samples import WRITERS, as_bytes, escaped, records, table, tmx, workbook, xliff, zipped

PAIRS = [
    ("A dog runs, and barks.", "Ein Hund läuft; er bellt."),
    ('Say "yes" to Tom & Ann.', "Sag „ja“ zu Tom & Ann."),
    ("Good night!", "Gute Nacht!"),
]
SAMPLES = {name: as_bytes(write(PAIRS)) for name, write in WRITERS.items()}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def read(name, content, languages=("en", "de"), *, strict=False, **settings):
        (folder / name).write_bytes(as_bytes(content))
        reading = Reading(BilingualFile(file=str(folder / name), **settings), languages, strict)
        read.warnings = reading.warnings
        return list(read_bilingual(reading))

    return read


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_plain_compressed_zipped_and_in_either_direction(read, name):
    content = SAMPLES[name]
    assert read(name, content) == PAIRS
    assert read(f"{name.upper()}.gz", gzip.compress(content)) == PAIRS
    assert read(f"{name}.xz", lzma.compress(content)) == PAIRS
    extras = {"README": "Credits.", "__MACOSX/._a": "x", "notes.txt": "To do."}
    assert read("a.zip", zipped({f"corpus/{name}": content, **extras})) == PAIRS
    if name != "a.xlsx":  # Its headings name no language.
        assert read(name, content, ("de", "en")) == [pair[::-1] for pair in PAIRS]
    assert not read.warnings


@pytest.mark.parametrize("name", [name for name in WRITERS if name[2:] not in ("xlsx", "parquet")])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_formats_as_people_save_them(read, name, ending, encoding):
    text = WRITERS[name](PAIRS).replace("\r", "").replace("ä", "a\u0308") + "\n\n"
    assert read(name, text.replace("\n", ending).encode(encoding)) == PAIRS


SIDE = st.text(st.sampled_from("ab äß犬\"',;|<&>\\#{}%"), max_size=12).map(lambda own: f"Ab {own}z")


@pytest.mark.parametrize("name", WRITERS)
@given(corpus=st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=5))
def test_any_text_comes_back(read, name, corpus):
    assert read(name, WRITERS[name](corpus)) == [tuple(map(normalize, pair)) for pair in corpus]


@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
def test_a_damaged_file_gives_pairs_or_a_message_that_names_it(read, name, data):
    content = bytearray(SAMPLES[name])
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([1, 9, 10**6]))] = data.draw(
        st.binary(max_size=3)
    )
    try:
        found, message = read(name, bytes(content)), name
    except HalfpintError as error:
        found, message = [], str(error)
    assert name in message
    assert all(len(pair) == 2 for pair in found)


def test_an_exact_code_wins_over_a_prefix_and_a_miss_lists_the_codes(read):
    content = tmx([{"de-AT": "Jänner", "en-GB": "lift", "de": "Januar", "en-US": "elevator"}])
    assert read("a.tmx", content) == [("elevator", "Januar")]
    assert read("a.tmx", content, ("en-GB", "de-AT")) == [("lift", "Jänner")]
    assert read("a.tmx", content, ("en_GB", "en-US")) == [("lift", "elevator")]
    assert read("a.tmx", content, columns=["EN-gb", "de"]) == [("lift", "Januar")]
    for languages in (("en", "fr"), ("en-AU", "de")):
        with pytest.raises(HalfpintError, match=r"a\.tmx.*'en-GB', 'de-AT', 'de', 'en-US'"):
            read("a.tmx", content, languages)


def test_tmx_of_other_encodings_versions_and_orders(read):
    declared = '<?xml version="1.0" encoding="{}"?><!DOCTYPE tmx SYSTEM "tmx11.dtd">'.format
    units = [
        {"FR": "un", "DE": "eins", "EN": "one"},
        {"EN": "two", "FR": "deux"},
        {"DE": "fünf", "EN": "five", "FR": "cinq"},
    ]
    for stated, real in (("UTF-16",) * 2, ("UTF-16", "utf-8"), ("ISO-8859-1",) * 2):
        content = tmx(units, prologue=declared(stated), key="lang").encode(real)
        assert read("memory.xml", content) == [("one", "eins"), ("five", "fünf")]
    with pytest.raises(HalfpintError, match=r"line 5: not valid utf-8.*`encoding`"):
        read("a.tmx", tmx(units).encode("latin1"))


def test_formatting_codes_go_and_their_text_and_placeholders_stay(read):
    source = (
        'Press <bpt i="1">&lt;b title="<sub>x</sub>"&gt;</bpt>Sa<hi>ve</hi>'
        '<ept i="1">&lt;/b&gt;</ept> for<ph>&lt;br/&gt;</ph><ph x="2">{0}</ph>'
        '<ut>{\\b}</ut>,\n {1}<!-- note --><ph x="3"/>.'
    )
    assert read("a.tmx", tmx([(source, "Ja")])) == [("Press Save for {0}, {1}.", "Ja")]


@pytest.mark.parametrize("control", ["\x0b", "\x00", "&#x1F;", "&#11;"])
def test_a_forbidden_character_costs_no_unit_wherever_a_chunk_ends(read, control):
    units = [("One", "Eins"), (f"Two{control}more", "Zwei"), ("R&amp;D", "F&amp;E")]
    for before in range(len(control) + 1):
        padding = " " * (CHUNK_BYTES - tmx(units).index(control) - before)
        content = tmx(units).replace("<body>", f"<body>{padding}")
        assert read("a.tmx", content) == [("One", "Eins"), ("Two more", "Zwei"), ("R&D", "F&E")]


def test_broken_xml_is_an_error_with_its_line(read):
    whole = tmx(escaped(PAIRS))
    with pytest.raises(HalfpintError, match=r"a\.tmx, line 4: broken XML"):
        read("a.tmx", whole.replace("Ann.</seg>", "Ann.", 1))
    with pytest.raises(HalfpintError, match=r"a\.tmx, line 5: broken XML"):
        read("a.tmx", whole.partition("night")[0])


def test_xml_reads_no_other_file_and_expands_no_entity(read, tmp_path):
    (tmp_path / "own.dtd").write_text('<!ENTITY x "secret">')
    outer = f'<!DOCTYPE tmx SYSTEM "{(tmp_path / "own.dtd").as_uri()}">'
    assert read("a.tmx", tmx([("A &x; b", "C")], prologue=outer)) == [("A &x; b", "C")]
    with pytest.raises(HalfpintError, match="declares entities"):
        read("a.tmx", tmx([("&x;", "C")], prologue='<!DOCTYPE tmx [<!ENTITY x "secret">]>'))


def test_xliff_1_gives_finished_translations(read):
    units = """
      <group><trans-unit><source>Hi <g>you</g> <x equiv-text="{{name}}"/><x/></source>
        <target state="final">Hallo <g>du</g> <ph>{{name}}</ph></target>
        <alt-trans><target>Servus</target></alt-trans></trans-unit></group>
      <trans-unit><source>No</source><alt-trans><target>Nein</target></alt-trans></trans-unit>
      <trans-unit><source>Empty</source><target/></trans-unit>
      <trans-unit><source>New</source><target state="needs-review-l10n">Neu</target></trans-unit>
      <trans-unit approved="no"><source>Fuzzy</source><target>Unklar</target></trans-unit>
      <group translate="no"><trans-unit><source>A</source><target>B</target></trans-unit></group>"""
    assert read("a.xliff", xliff(units)) == [("Hi you {{name}}", "Hallo du {{name}}")]
    assert "4 of 5 entries are unfinished" in read.warnings[0]


def test_memoq_gives_confirmed_units_with_their_placeholders(read):
    text = """A<ph>&lt;mq:ch val=" "/></ph><ph>&lt;mq:rxt displaytext="x" val="{0}"/></ph>"""
    units = "".join(
        f'<trans-unit xmlns:mq="MQXliff" mq:status="{status}">'
        f"<source>{text}</source><target>{status}</target></trans-unit>"
        for status in ("PreTranslated", "ManuallyConfirmed")
    )
    assert read("a.mqxliff", xliff(units)) == [("A {0}", "ManuallyConfirmed")]


def test_trados_gives_confirmed_segments_one_by_one(read):
    def marked(*texts):
        ids = ("1", "2_x0020_a", "3")
        marks = (
            f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in zip(ids, texts, strict=True)
        )
        return f"<g>{' '.join(marks)}</g>"

    deleted = '<mrk mtype="x-sdl-deleted">Drei</mrk>'
    unit = f"""<trans-unit><source>One. Two. Three.</source>
      <seg-source>{marked("One.", "Two.", "Three.")}</seg-source>
      <target>{marked("Eins.", f"{deleted}Zwei.", "Entwurf.")}</target>
      <sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2 a" conf="ApprovedSignOff"/>
      <sdl:seg id="3" conf="Draft"/></sdl:seg-defs></trans-unit>"""
    assert read("a.docx.sdlxliff", xliff(unit)) == [("One.", "Eins."), ("Two.", "Zwei.")]


def test_xliff_2_gives_finished_segments(read):
    content = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
      <file><unit><originalData><data id="d">%s</data><data id="e">&lt;b></data></originalData>
        <segment><source><pc>Open</pc> <ph dataRef="d"/><sc dataRef="e"/></source>
          <target><ph dataRef="d"/> <pc>öffnen</pc></target></segment>
        <ignorable><source> </source><target>x</target></ignorable>
        <segment state="initial"><source>Draft</source><target>Entwurf</target></segment>
        <segment state="reviewed"><source>Done</source><target>Fertig</target></segment>
      </unit></file></xliff>"""
    assert read("a.xlf", content) == [("Open %s", "%s öffnen"), ("Done", "Fertig")]


def test_po_gives_translated_entries_and_both_numbers(read):
    content = r"""msgid ""
msgstr "Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;\n"

msgctxt "menu"
msgid "Open\n"
"it"
msgstr "Öffnen"

#, fuzzy
msgid "Close"
msgstr "Nah"

msgid "Quit"
msgstr ""

msgid "One file"
msgid_plural "%d files"
msgstr[0] "Keine Datei"
msgstr[1] "Eine Datei"
msgstr[2] "%d Dateien"

#~ msgid "Old"
#~ msgstr "Alt"
"""
    expected = [("Open it", "Öffnen"), ("One file", "Eine Datei"), ("%d files", "%d Dateien")]
    assert read("a.po", content.encode("latin1")) == expected
    with pytest.raises(HalfpintError, match=r"a\.po, line 14: not valid PO"):
        read("a.po", content.replace('msgid "Quit"', "Quit").encode("latin1"))


@pytest.mark.parametrize("name", ["a.tmx", "a.jsonl", "a.csv", "a.xlsx", "a.po"])
def test_a_newline_inside_a_text_is_a_space(read, name):
    content = WRITERS[name]([("Two\nlines", "Zwei\r\nZeilen\u2028hier"), *PAIRS])
    assert read(name, content) == [("Two lines", "Zwei Zeilen hier"), *PAIRS]


def test_a_tsvs_quotes_are_text_or_syntax(read):
    speech = [('"Wait.', "Warte."), ('Stop."', "Halt."), *PAIRS]
    assert read("a.tsv", WRITERS["a.tsv"](speech)) == speech
    assert read("a.tsv", table(speech, delimiter="\t")) == speech
    assert read("a.tsv", table(PAIRS[::2], delimiter="\t", quoting=csv.QUOTE_ALL)) == PAIRS[::2]
    assert read("a.tsv", table([("A\nb", "C\td"), PAIRS[2]], delimiter="\t"))[0] == ("A b", "C d")
    assert not read.warnings

    either = 'Go.\tGeh.\n"Wait."\t"Warte."\n'
    assert read("a.tsv", either)[1] == ('"Wait."', '"Warte."')
    assert "line 2" in read.warnings[0]
    assert "`quotes: true`" in read.warnings[0]
    assert read("a.tsv", either, quotes=True)[1] == ("Wait.", "Warte.")


def test_a_csv_with_a_stray_quote_or_comma_is_an_error_with_its_line(read):
    rows = "en,de\nGo,Geh\n{}\nYes,Ja\nNo way,Nein\n".format
    with pytest.raises(HalfpintError, match=r"line 3: a quote.*`quotes: false`"):
        read("a.csv", rows('"Wait,Warte'))
    with pytest.raises(HalfpintError, match="line 3: more than 2 columns"):
        read("a.csv", rows("Wait, you,Warte"))


def test_a_few_overfull_rows_are_left_out_of_training_with_a_warning(read):
    content = WRITERS["a.tsv"]([*pairs(200), ("A\tb", "C")])
    assert read("a.tsv", content) == pairs(200)
    assert "line 202" in read.warnings[0]
    with pytest.raises(HalfpintError, match="line 202"):
        read("a.tsv", content, strict=True)


def test_files_whose_names_mislead(read):
    credited = "".join(f"{source}\t{target}\tCC-BY 2.0, by someone\n" for source, target in PAIRS)
    assert read("deu.txt", credited) == PAIRS
    assert read("a.json", WRITERS["a.jsonl"](PAIRS)) == PAIRS
    assert read("a.json", json.dumps(records(PAIRS), indent=2)) == PAIRS
    assert read("download", WRITERS["a.jsonl"](PAIRS)) == PAIRS
    with pytest.raises(HalfpintError, match="web page"):
        read("a.tmx", "<!DOCTYPE html><html>Not found</html>")
    with pytest.raises(HalfpintError, match="source: …, target: …"):
        read("a.txt", "One line.\nAnother, too.\nA third.\n")


@pytest.mark.parametrize(
    "header",
    [
        ("No", "English", "German"),
        ("id", "EN", "de_DE"),
        ("", "Englisch", "Deutsch "),
        ("key", "Source text", "Target text"),
        ("#", "English (United States)", "Übersetzung"),
        ("Nr.", "Vorher", "Nachher"),
    ],
)
def test_a_spreadsheet_with_a_title_an_index_and_empty_rows(read, header):
    body = [(number, *pair) for number, pair in enumerate(PAIRS, start=1)]
    rows = [("Our strings, final", "", ""), (), header, *body[:2], ("", "", ""), *body[2:]]
    assert read("a.csv", table(rows, delimiter=";")) == PAIRS
    assert read("a.csv", "sep=|\n" + table(rows, delimiter="|")) == PAIRS
    assert read("a.xlsx", workbook(Sheet=[(None, *row) for row in rows])) == PAIRS


def test_columns_that_do_not_tell_are_listed_with_the_setting(read):
    rows = [("Note", "French", "Spanish"), *(("See me", *pair) for pair in PAIRS)]
    for content in (table(rows), table([row[1:] for row in rows], delimiter="\t")):
        with pytest.raises(HalfpintError, match=r"'French', 'Spanish'.*`columns"):
            read("a.csv", content)
    assert read("a.csv", table(rows), columns={"source": "french", "target": "Spanish"}) == PAIRS
    assert read("a.csv", table(rows[1:]), columns=[2, 3]) == PAIRS


def test_a_name_gives_the_languages_that_a_file_leaves_open(read):
    turned = [pair[::-1] for pair in PAIRS]
    for name in ("news.de-en.tsv", "Pairs in German-English.tsv"):
        assert read(name, table(turned, delimiter="\t")) == PAIRS
    unstated = WRITERS["a.po"](PAIRS).replace("Language: de", "Language: ")
    assert read("de.po", unstated) == read("app.po", unstated) == PAIRS
    with pytest.raises(HalfpintError, match="'fr'"):
        read("fr.po", unstated)
    rows = [("Source", "Target"), *PAIRS]
    assert read("a.xlsx", workbook(French=rows[:2], German=rows)) == PAIRS


def test_rows_that_name_their_own_languages(read):
    rows = [
        *(("en", "de", *pair) for pair in PAIRS * 3),
        ("de", "en", "Ja", "Yes"),
        ("en", "fr", "No", "Non"),
    ]
    keys, expected = ("source_lang", "target_lang", "source", "target"), [*PAIRS * 3, ("Yes", "Ja")]
    assert read("a.csv", table([keys, *rows])) == expected
    assert read("a.tsv", table(rows, delimiter="\t")) == expected
    assert (
        read("a.json", json.dumps([dict(zip(keys, row, strict=True)) for row in rows])) == expected
    )


def test_neither_a_title_nor_a_pair_passes_for_the_header(read):
    body = [(7, "See me", *pair) for pair in PAIRS]
    rows = [("Languages:", "en-US", "de-DE"), ("ID", "Context", "Source", "Target"), *body]
    assert read("a.xlsx", workbook(Sheet=rows)) == PAIRS
    words = [*PAIRS, ("it", "es"), ("English", "Deutsch"), *PAIRS]
    assert read("a.csv", table(words)) == words


def test_varieties_in_different_scripts_are_not_merged_silently(read):
    content = tmx([{"en": "Go", "zh-CN": "走"}, {"en": "Car", "zh-TW": "車"}])
    assert len(read("a.tmx", content, ("en", "zh"))) == 2
    assert "zh-CN and zh-TW" in read.warnings[0]
    assert read("a.tmx", content, ("en", "zh-Hant")) == [("Car", "車")]


def test_a_column_of_notes_does_not_pass_for_an_empty_side(read):
    assert read("a.csv", "English,German,Note\nGo,,Ask Ann\n") == [("Go", "")]
    assert read("a.csv", "English,German,Note\n") == []
    with pytest.raises(HalfpintError, match="is empty"):
        read("a.csv", "")


def test_a_workbook_gives_every_sheet_that_names_the_languages(read):
    header = ("German", "English")
    content = workbook(
        Notes=[("Ask Ann", "by Friday")],
        One=[header, PAIRS[0][::-1], ("Zweiundvierzig", 42)],
        Two=[header, PAIRS[1][::-1]],
    )
    assert read("a.xlsx", content) == [PAIRS[0], ("42", "Zweiundvierzig"), PAIRS[1]]
    assert "'Notes' was left out" in read.warnings[0]
    assert read("a.xlsx", content, sheet="Two") == [PAIRS[1]]
    with pytest.raises(HalfpintError, match="Notes, One, Two"):
        read("a.xlsx", content, sheet="Three")


def test_a_zip_as_opus_ships_it(read):
    sources, targets = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
    files = {"Books.de-en.de": targets, "Books.de-en.en": sources, "Books.de-en.ids": "1\n"}
    content = zipped({**files, "Books.de-en.xml": "<cesAlign/>", "README": "", "LICENSE": ""})
    assert read("de-en.txt.zip", content) == PAIRS
    with pytest.raises(HalfpintError, match="but in de, en"):
        read("de-en.txt.zip", content, ("en", "fr"))
    with pytest.raises(HalfpintError, match=r"cannot read .*de-en\.txt\.zip"):
        read("de-en.txt.zip", content[:-30])
    parts = zipped({"train.tsv": WRITERS["a.tsv"](PAIRS), "dev.tsv": WRITERS["a.tsv"](PAIRS[:1])})
    assert read("a.zip", parts, member="dev.*") == PAIRS[:1]


@pytest.mark.parametrize("name", ["a.tmx", "a.csv", "a.jsonl", "a.po"])
def test_an_endless_text_is_refused(read, name):
    opening = WRITERS[name](PAIRS).partition("night")[0].encode()
    with pytest.raises(HalfpintError, match="characters"):
        read(f"{name}.gz", gzip.compress(opening) + gzip.compress(b"a" * 10**7) * 100)


def test_any_format_serves_for_training_validation_and_test(tmp_path):
    corpus, files = pairs(60), {}
    sets = {"a.tmx": corpus[20:], "a.xlsx": [*corpus[:10], ("Not yet", "")], "a.po": corpus[10:20]}
    for name, own in sets.items():
        (tmp_path / name).write_bytes(as_bytes(WRITERS[name](own)))
        files[name] = {"file": str(tmp_path / name)}
    data = Data(train=files["a.tmx"], valid=files["a.xlsx"], test={"own": files["a.po"]})
    prepare_corpus(data, tmp_path, Languages(source="en", target="de"))
    assert list(read_tsv(tmp_path / "data/train.tsv.gz")) == corpus[20:]
    assert list(read_tsv(tmp_path / "data/valid.tsv")) == corpus[:10]
    assert next(read_lines(tmp_path / "data/test/own.reference.txt")) == corpus[10][1]
    assert read_json(tmp_path / "data/cleaning.json")["warnings"] == []
