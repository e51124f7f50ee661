"""A file with two readings is read in the one that it states, or else refused."""

import json

import pytest

from halfpint import HalfpintError
from samples import PAIRS as THREE_PAIRS
from samples import catalogue, table, tmx, xliff, zipped

PAIRS = [*THREE_PAIRS, ("A cat sleeps.", "Eine Katze schläft.")]
FRENCH = [(english, f"Phrase numéro {number}.") for number, (english, _) in enumerate(PAIRS)]
REVERSED = [pair[::-1] for pair in PAIRS]
KEYS = ("dogRuns", "sayYes", "goodNight", "cat")


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def jsonl(rows, keys=("source", "target"), **fields):
    return "".join(f"{json.dumps(dict(zip(keys, row, strict=True)) | fields)}\n" for row in rows)


def beside(cells, pairs=PAIRS):
    return [(cell, *pair) for cell, pair in zip(cells, pairs, strict=True)]


def unnamed_catalogue(pairs):
    return catalogue(pairs).replace("Language: de", "Language: ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", tsv(beside(KEYS))),
        ("a.tsv", tsv(beside(["Row 1", "Row 2", "Row 3", "Row 4"]))),
        ("a.tsv", tsv([("de_sent", "en_sent"), *REVERSED])),
        ("a.csv", table([("German words/sentences", "English words/sentences"), *REVERSED])),
        ("a.csv", table([("source", "text", "translation"), *beside(["wikipedia"] * 4)])),
        ("a.jsonl", jsonl(PAIRS, ("en", "translation"), source="wikipedia")),
        ("a.jsonl", jsonl(PAIRS, sl="en", tl="de") + jsonl(FRENCH, sl="en", tl="fr")),
        ("a.jsonl", jsonl(PAIRS, meta={"tgt_lang": "de"}) + jsonl(FRENCH, meta={"tgt_lang": "fr"})),
        ("a.tsv", tsv(beside(["en-de"] * 4) + beside(["en-fr"] * 4, FRENCH))),
        ("a.tsv", tsv(beside(["de"] * 4) + beside(["fr"] * 4, FRENCH))),
        ("news.deen.tsv", tsv(REVERSED)),
        ("de_to_en.tsv", tsv(REVERSED)),
        ("news.en-ca.tsv", tsv(PAIRS)),
        ("a.zip", zipped({"a.en-de.tsv": tsv(PAIRS), "a.en-fr.tsv": tsv(FRENCH)})),
        ("a.zip", zipped({"en-de/a.jsonl": jsonl(PAIRS), "en-fr/a.jsonl": jsonl(FRENCH)})),
        ("a.zip", zipped({"de.jsonl": jsonl(PAIRS), "fr.jsonl": jsonl(FRENCH)})),
        ("a.zip", zipped({"de/a.po": catalogue(PAIRS), "fr/a.po": unnamed_catalogue(FRENCH)})),
        ("a.zip", zipped({"a-de.po": catalogue(PAIRS), "a-fr_FR.po": unnamed_catalogue(FRENCH)})),
        ("a.zip", zipped({"de.po": catalogue(PAIRS), "en_GB.po": unnamed_catalogue(FRENCH)})),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_only_the_right_pairs_are_read(read, name, content):
    assert read(name, content) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", table(zip(KEYS, dict(PAIRS), strict=True)), "such as 'dogRuns'"),
        ("a.csv", table([("English", "Comment"), *PAIRS]), "'English', 'Comment'"),
        ("a.jsonl", jsonl(PAIRS, ("en", "description")), "'en', 'description'"),
        ("a.tsv", tsv(("English", "French", *pair) for pair in FRENCH * 2), "English and French"),
        ("a.jsonl", jsonl(FRENCH, **{"from": "en", "to": "fr"}), "'en', 'fr'"),
        ("news.en-fr.tsv", tsv(FRENCH), "named for en and fr"),
        ("news.de-en.jsonl", jsonl(REVERSED), "named for de to en"),
        ("a.tmx", tmx([("A", "B")]).replace('"de-AT"', '"de" creationid="MT!"'), "`drafts: true`"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_file_without_the_right_pairs_is_refused(read, name, content, cause):
    with pytest.raises(HalfpintError, match=cause):
        read(name, content)


def test_columns_override_a_misleading_name(read):
    assert read("news.de-en.jsonl", jsonl(PAIRS), columns=["source", "target"]) == PAIRS


def test_a_dictionary_with_several_rows_for_each_word_is_no_list_of_categories(read):
    entries = [(word, f"Wort Nummer {n} ist das") for word in ("run", "set") for n in range(4)]
    assert read("a.tsv", tsv(entries)) == entries


def test_catalogues_of_both_languages_make_no_pairs_of_them(read):
    files = zipped({"de.po": catalogue(PAIRS), "fr.po": unnamed_catalogue(FRENCH)})
    with pytest.raises(HalfpintError, match="message ids are in neither"):
        read("a.zip", files, languages=("fr", "de"))


def test_two_scripts_in_one_archive_get_a_warning(read):
    files = {f"{code}.po": unnamed_catalogue(PAIRS) for code in ("zh_CN", "zh_TW")}
    read("a.zip", zipped(files), languages=("en", "zh"))
    assert "zh_CN and zh_TW were read as one language" in read.warnings[0]


def test_angulars_values_stay_and_a_tools_own_draft_state_counts(read):
    unit = (
        '<trans-unit><source>Hi {0}!</source><target state="{1}">Hallo {0}!</target></trans-unit>'
    )
    units = unit.format('<x id="PH" equiv-text="this.name"/>', "final")
    units += unit.format("du", "x-machine-translated")
    assert read("a.xlf", xliff(units)) == [("Hi {PH}!", "Hallo {PH}!")]
