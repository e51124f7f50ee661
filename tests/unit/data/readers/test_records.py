"""Read records and rows that have ids, or that name their own languages."""

import json

import pytest

from halfpint import HalfpintError
from samples import PAIRS, table

FRENCH = "Un chien court."


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def as_table(records):
    return table([records[0].keys(), *(record.values() for record in records)])


@pytest.fixture(params=[("a.jsonl", lines), ("a.csv", as_table)], ids=["jsonl", "csv"])
def read_records(request, read):
    name, write = request.param
    return lambda records, **keys: read(name, write(records), **keys)


@pytest.mark.parametrize("make_id", [str, lambda n: f"row-{n}", lambda n: "abc"[n] * 5])
@pytest.mark.parametrize("keys", [("source", "target"), ("en", "translation")])
def test_an_id_is_never_indonesian(read_records, make_id, keys):
    records = [
        {"id": make_id(n)} | dict(zip(keys, pair, strict=True)) for n, pair in enumerate(PAIRS)
    ]
    assert read_records(records, languages=("en", "id")) == PAIRS


def test_indonesian_is_still_read(read_records):
    assert (
        read_records([{"en": en, "id": text} for en, text in PAIRS], languages=("en", "id"))
        == PAIRS
    )


@pytest.mark.parametrize("value", [str, lambda n: f"id_{n}", lambda n: "de"])
@pytest.mark.parametrize("columns", [None, ["en", "other"]])
def test_ids_numbers_and_codes_are_no_translation(read_records, value, columns):
    records = [{"en": en, "other": value(n)} for n, (en, _) in enumerate(PAIRS)]
    with pytest.raises(HalfpintError, match=r"no text|cannot tell"):
        read_records(records, columns=columns)


@pytest.mark.parametrize(
    "record",
    [
        lambda en, text, code: {"lp": f"en-{code}", "src": en, "tgt": text},
        lambda en, text, code: {"lang_pair": f"{code}_en", "source": text, "target": en},
        lambda en, text, code: {"source": en, "target": text, "target_language": code},
        lambda en, text, code: {
            "sourceLang": "en",
            "targetLang": code,
            "sourceString": en,
            "targetString": text,
        },
    ],
)
def test_only_rows_in_the_runs_languages_are_read(read_records, record):
    records = [record(en, de, "de") for en, de in PAIRS]
    records += [record("A dog runs.", FRENCH, code) for code in ("fr", "qxw")]
    assert read_records(records) == PAIRS


@pytest.mark.parametrize(
    "record",
    [
        lambda en, de: {
            "source": en,
            "translations": [{"lang": "fr", "text": FRENCH}, {"lang": "de", "text": de}],
        },
        lambda en, de: {
            "id": "7",
            "translations": [{"language": "de", "text": de}, {"language": "en", "text": en}],
        },
        lambda en, de: {"lp": "en-de_DE", "src": en, "mt": "Maschine ja.", "ref": de},
    ],
)
def test_nested_and_scored_records_give_the_right_language(read, record):
    assert read("a.jsonl", lines(record(*pair) for pair in PAIRS)) == PAIRS
    with pytest.raises(HalfpintError, match="cannot tell"):
        read("a.jsonl", lines(record(*pair) for pair in PAIRS), languages=("en", "nl"))


def test_an_object_may_wrap_the_records(read):
    document = {"version": 1, "data": [{"en": en, "de": de} for en, de in PAIRS]}
    assert read("a.json", json.dumps(document, indent=2)) == PAIRS
    with pytest.raises(HalfpintError, match="give it with its partner"):
        read("de.json", json.dumps({"menu": {"open": "Öffnen"}}, indent=2))


@pytest.mark.parametrize("row", [0, 1])
def test_a_pair_of_language_names_among_crawled_pairs_is_no_header(read, row):
    corpus = [*PAIRS[:row], ("French", "Italienisch"), *PAIRS[row:]]
    rows = [
        (f"https://example.org/{n}", f"https://example.org/de/{n}", *pair)
        for n, pair in enumerate(corpus)
    ]
    assert read("crawl.tsv", "".join("\t".join(row) + "\n" for row in rows)) == corpus
