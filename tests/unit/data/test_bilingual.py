"""Read bilingual files of every format, plain, compressed or zipped."""

import gzip
import json
import lzma

import pytest

from halfpint.config.data import Data, Languages
from halfpint.data.cleaning import prepare_corpus
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_lines, read_tsv
from helpers import pairs
from samples import PAIRS, WRITERS, as_bytes, records, zipped

SAMPLES = {name: as_bytes(write(PAIRS)) for name, write in WRITERS.items()}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_is_read_plain_compressed_zipped_and_in_either_direction(read, name):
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
def test_text_formats_accept_any_line_ending_bom_and_normal_form(read, name, ending, encoding):
    text = WRITERS[name](PAIRS).replace("\r", "").replace("ä", "a\u0308") + "\n\n"
    assert read(name, text.replace("\n", ending).encode(encoding)) == PAIRS


@pytest.mark.parametrize("name", ["a.tmx", "a.jsonl", "a.csv", "a.xlsx", "a.po"])
def test_a_newline_inside_a_text_is_a_space(read, name):
    content = WRITERS[name]([("Two\nlines", "Zwei\r\nZeilen\u2028hier"), *PAIRS])
    assert read(name, content) == [("Two lines", "Zwei Zeilen hier"), *PAIRS]


def test_the_content_gives_the_format_when_the_name_does_not(read):
    credited = "".join(f"{source}\t{target}\tCC-BY 2.0, by someone\n" for source, target in PAIRS)
    assert read("deu.txt", credited) == PAIRS
    assert read("a.json", WRITERS["a.jsonl"](PAIRS)) == PAIRS
    assert read("a.json", json.dumps(records(PAIRS), indent=2)) == PAIRS
    assert read("download", WRITERS["a.jsonl"](PAIRS)) == PAIRS
    with pytest.raises(HalfpintError, match="web page"):
        read("a.tmx", "<!DOCTYPE html><html>Not found</html>")
    with pytest.raises(HalfpintError, match="source: …, target: …"):
        read("a.txt", "One line.\nAnother, too.\nA third.\n")


def test_an_opus_zip_is_read_as_parallel_files(read):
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


def test_any_format_serves_for_training_validation_and_test(tmp_path):
    corpus, files = pairs(60), {}
    sets = {"a.tmx": corpus[20:], "a.xlsx": [*corpus[:10], ("Not yet", "")], "a.po": corpus[10:20]}
    for name, subset in sets.items():
        (tmp_path / name).write_bytes(as_bytes(WRITERS[name](subset)))
        files[name] = {"file": str(tmp_path / name)}
    data = Data(train=files["a.tmx"], valid=files["a.xlsx"], test={"news": files["a.po"]})
    prepare_corpus(data, tmp_path, Languages(source="en", target="de"))
    assert list(read_tsv(tmp_path / "data/train.tsv.gz")) == corpus[20:]
    assert list(read_tsv(tmp_path / "data/valid.tsv")) == corpus[:10]
    assert next(read_lines(tmp_path / "data/test/news.reference.txt")) == corpus[10][1]
    assert read_json(tmp_path / "data/cleaning.json")["warnings"] == []
