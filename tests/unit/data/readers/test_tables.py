"""Read CSV, TSV and workbooks, and find their source and target columns."""

import csv
import json

import pytest

from halfpint.utils.errors import HalfpintError
from helpers import pairs
from samples import PAIRS, WRITERS, table, workbook


def test_tsv_quoting_is_detected(read):
    speech = [('"Wait.', "Warte."), ('Stop."', "Halt."), *PAIRS]
    assert read("a.tsv", WRITERS["a.tsv"](speech)) == speech
    assert read("a.tsv", table(speech, delimiter="\t")) == speech
    assert read("a.tsv", table(PAIRS[::2], delimiter="\t", quoting=csv.QUOTE_ALL)) == PAIRS[::2]
    assert read("a.tsv", table([("A\nb", "C\td"), PAIRS[2]], delimiter="\t"))[0] == ("A b", "C d")
    assert not read.warnings

    ambiguous = 'Go.\tGeh.\n"Wait."\t"Warte."\n'
    assert read("a.tsv", ambiguous)[1] == ('"Wait."', '"Warte."')
    assert "line 2" in read.warnings[0]
    assert "`quotes: true`" in read.warnings[0]
    assert read("a.tsv", ambiguous, quotes=True)[1] == ("Wait.", "Warte.")


def test_a_csv_with_a_stray_quote_or_comma_is_an_error_with_its_line(read):
    rows = "en,de\nGo,Geh\n{}\nYes,Ja\nNo way,Nein\n".format
    with pytest.raises(HalfpintError, match=r"line 3: a quote.*`quotes: false`"):
        read("a.csv", rows('"Wait,Warte'))
    with pytest.raises(HalfpintError, match="line 3: more than 2 columns"):
        read("a.csv", rows("Wait, you,Warte"))


def test_a_few_rows_with_extra_cells_are_skipped_with_a_warning_unless_strict(read):
    content = WRITERS["a.tsv"]([*pairs(200), ("A\tb", "C")])
    assert read("a.tsv", content) == pairs(200)
    assert "line 202" in read.warnings[0]
    with pytest.raises(HalfpintError, match="line 202"):
        read("a.tsv", content, strict=True)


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
def test_a_title_an_index_column_and_empty_rows_are_ignored(read, header):
    body = [(number, *pair) for number, pair in enumerate(PAIRS, start=1)]
    rows = [("Our strings, final", "", ""), (), header, *body[:2], ("", "", ""), *body[2:]]
    assert read("a.csv", table(rows, delimiter=";")) == PAIRS
    assert read("a.csv", "sep=|\n" + table(rows, delimiter="|")) == PAIRS
    assert read("a.xlsx", workbook(Sheet=[(None, *row) for row in rows])) == PAIRS


def test_ambiguous_columns_are_listed_in_the_error_and_can_be_named(read):
    rows = [("Note", "French", "Spanish"), *(("See me", *pair) for pair in PAIRS)]
    for content in (table(rows), table([row[1:] for row in rows], delimiter="\t")):
        with pytest.raises(HalfpintError, match=r"'French', 'Spanish'.*`columns"):
            read("a.csv", content)
    assert read("a.csv", table(rows), columns={"source": "french", "target": "Spanish"}) == PAIRS
    assert read("a.csv", table(rows[1:]), columns=[2, 3]) == PAIRS


@pytest.mark.parametrize("columns", [[3, 2], [1, 3]])
@pytest.mark.parametrize(
    "content",
    [
        "Go,Geh\nYes,Ja\n",
        "English,German\nGo,Geh\nYes,Ja\n",
        "English,German\nGo,Geh,Ask Ann\nYes,Ja\n",
        "English,German\nGo,Geh,\nYes,Ja,\n",
    ],
)
def test_a_column_number_beyond_the_rows_or_the_header_is_an_error(read, content, columns):
    with pytest.raises(HalfpintError, match=r"a\.csv has 2 columns, but `columns` names column 3"):
        read("a.csv", content, columns=columns)


def test_language_codes_beyond_the_header_are_an_error_even_if_a_row_lacks_them(read):
    rows = [("Source", "Target"), *[("Go", "Geh", "en", "de")] * 1_000, ("Yes", "Ja")]
    with pytest.raises(HalfpintError, match="line 2: more than 2 columns"):
        read("a.csv", table(rows))


def test_rows_with_language_codes_are_swapped_or_skipped(read):
    rows = [
        *(("en", "de", *pair) for pair in PAIRS * 3),
        ("de", "en", "Ja", "Yes"),
        ("en", "fr", "No", "Non"),
    ]
    keys, expected = ("source_lang", "target_lang", "source", "target"), [*PAIRS * 3, ("Yes", "Ja")]
    assert read("a.csv", table([keys, *rows])) == expected
    assert read("a.tsv", table(rows, delimiter="\t")) == expected
    records = [dict(zip(keys, row, strict=True)) for row in rows]
    assert read("a.json", json.dumps(records)) == expected


def test_neither_a_title_nor_a_pair_is_mistaken_for_the_header(read):
    body = [(7, "See me", *pair) for pair in PAIRS]
    rows = [("Languages:", "en-US", "de-DE"), ("ID", "Context", "Source", "Target"), *body]
    assert read("a.xlsx", workbook(Sheet=rows)) == PAIRS
    words = [*PAIRS, ("it", "es"), ("English", "Deutsch"), *PAIRS]
    assert read("a.csv", table(words)) == words


def test_a_column_of_notes_is_not_mistaken_for_an_empty_side(read):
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
