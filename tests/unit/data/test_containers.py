"""Read test sets in WMT's markup, resource files, tar files and folders. Name what is not read."""

import io
import json
import tarfile
import unicodedata

import openpyxl
import pytest

from halfpint import HalfpintError
from halfpint.config.corpora import BilingualFile, ParallelFiles
from halfpint.config.data import Data, Languages
from halfpint.data import archives
from halfpint.data.corpora import CorpusReader, read_pairs
from halfpint.data.file_names import check_file_names
from halfpint.text.normalize import normalize
from samples import PAIRS, WRITERS, as_bytes, compiled_catalogue, zipped

EN_DE = Languages(source="en", target="de")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return [str(folder / name) for name in files]


def read_two(folder, files):
    source, target = write(folder, files)
    return list(read_pairs(ParallelFiles(source=source, target=target), EN_DE, []))


def sgml(root, texts_by_document):
    documents = (
        f'<DOC docid="{name}"><p>\n'
        + "".join(f"<seg id={n}>{text}</seg>\n" for n, text in enumerate(texts, start=1))
        + "</p></DOC>\n"
        for name, texts in texts_by_document
    )
    return f'<{root} setid="x">\n{"".join(documents)}</{root}>\n'


SOURCES, TARGETS = zip(*PAIRS, strict=True)
SRCSET = sgml("srcset", [("a", SOURCES[:2]), ("b", SOURCES[2:])])
REFSET = sgml("refset", [("b", TARGETS[2:]), ("a", TARGETS[:2]), ("a", ["Zweite.", "Referenz."])])
ENGLISH = json.dumps(
    {"a": {"b": SOURCES[0], "c": [SOURCES[1]]}, "new": "New", "d": SOURCES[2]}, indent=1
)
GERMAN = json.dumps({"d": TARGETS[2], "a": {"c": [TARGETS[1]], "b": TARGETS[0]}, "@d": {"x": "y"}})


def test_sgml_is_paired_by_document_and_segment(tmp_path):
    assert read_two(tmp_path, {"src.en.sgm": SRCSET, "ref.de": REFSET}) == PAIRS
    for damaged, words in [
        (REFSET.replace('"b"', '"c"'), "only one of them has segment 1 of document 'b'"),
        (REFSET.replace("</seg>", "", 1), "line 3: <seg> is never closed"),
    ]:
        with pytest.raises(HalfpintError, match=words):
            read_two(tmp_path, {"src.en.sgm": SRCSET, "ref.de.sgm": damaged})


def test_resource_files_are_paired_by_key(tmp_path):
    assert read_two(tmp_path, {"en.json": ENGLISH, "de.json": GERMAN}) == PAIRS


TEXTS = dict(zip(("a", "b", "c"), PAIRS, strict=True))


@pytest.mark.parametrize(
    "document",
    [
        lambda side, code: {code: {key: pair[side] for key, pair in TEXTS.items()}},
        lambda side, code: {
            k: {"string": pair[side], "context": "Menu"} for k, pair in TEXTS.items()
        },
        lambda side, code: [
            {"id": key, "translation": TEXTS[key][side]} for key in ("abc", "cab")[side]
        ],
        lambda side, code: {"all": [pair[side] for pair in PAIRS], "tips": ["One", "Two"][side:]},
    ],
)
def test_other_kinds_of_resource_file_give_their_messages_and_nothing_else(tmp_path, document):
    files = {f"{code}.json": json.dumps(document(n, code)) for n, code in enumerate(("en", "de"))}
    assert read_two(tmp_path, files) == PAIRS


def test_the_notes_between_iwslts_talks_are_left_out(tmp_path):
    notes = "<url>http://example.org/1</url>\n<talkid>1</talkid>\n<title>Dogs</title>\n"
    texts = (notes + "\n".join(side) for side in zip(*PAIRS, strict=True))
    assert read_two(tmp_path, dict(zip(("a.en", "a.de"), texts, strict=True))) == PAIRS


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("a.de", "{n}\t{text}", "a table with tabs"),
        ("de.csv", '{n},"{text}"', "a table of several columns"),
        ("a.de", '{{"text": "{text}"}}', "JSON Lines"),
        ("a.de", "seg_{n}", "ids, numbers or language codes"),
    ],
)
def test_a_file_of_fields_or_ids_is_no_side_of_a_corpus(tmp_path, name, line, cause):
    lines = [line.format(n=n, text=text) for n, (_, text) in enumerate(PAIRS)]
    with pytest.raises(HalfpintError, match=cause):
        read_two(tmp_path, {"a.en": "\n".join(dict(PAIRS)), name: "\n".join(lines)})


def tarred(files, compression):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(as_bytes(text))
            archive.addfile(member, io.BytesIO(as_bytes(text)))
    return content.getvalue()


TREES = [
    {"x/talks.en": "\n".join(SOURCES), "x/talks.de": "\n".join(TARGETS), "x/README": "Hello"},
    {"sgm/news-src.en.sgm": SRCSET, "sgm/news-ref.de.sgm": REFSET},
    {"locales/en/app.json": ENGLISH, "locales/de/app.json": GERMAN, "index.html": "<html>"},
    {
        "de/LC_MESSAGES/a.po": WRITERS["a.po"](PAIRS[:2]),
        "de/LC_MESSAGES/b.mo": compiled_catalogue(PAIRS[2:]),
        "fr/a.po": WRITERS["a.po"]([("Dog", "Chien")]).replace("Language: de", "Language: fr"),
    },
]


@pytest.mark.parametrize("files", TREES, ids=lambda files: next(iter(files)))
def test_a_tar_file_or_a_folder_is_read_as_a_zip_is(read, tmp_path, monkeypatch, files):
    assert read("a.zip", zipped(files)) == read("a.tgz", tarred(files, "gz")) == PAIRS
    monkeypatch.setattr(archives, "MAX_KEPT_MEMBER_BYTES", 10)
    assert read("a.tar.xz", tarred(files, "xz")) == PAIRS
    write(tmp_path / "tree", files)
    assert list(read_pairs(BilingualFile(file=str(tmp_path / "tree")), EN_DE, [])) == PAIRS


def test_a_truncated_tar_file_is_refused(read):
    with pytest.raises(HalfpintError, match=r"cannot read .*a\.tgz"):
        read("a.tgz", tarred(TREES[0], "gz")[:-6])


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.docx", zipped({"word/document.xml": "<w/>"}), "a document"),
        ("a.txt", "%PDF-1.7\n", "a document"),
        ("a.en", "1\n00:00:01,000 --> 00:00:02,000\nHello, you.\n", "subtitles"),
        ("a.xml", '<?xml version="1.0"?>\n<resources/>', "XML of an unknown kind"),
    ],
)
def test_an_unsupported_format_is_named(read, tmp_path, name, content, kind):
    with pytest.raises(HalfpintError, match=f"{kind}, which is unsupported"):
        read(name, content)
    with pytest.raises(HalfpintError, match=f"{kind}, which is unsupported"):
        read_two(tmp_path, {name: content, f"de/{name}": content})


def test_a_bilingual_file_is_not_read_as_plain_text(tmp_path):
    with pytest.raises(HalfpintError, match="in the format po"):
        read_two(tmp_path, dict.fromkeys(["en.po", "de.po"], WRITERS["a.po"](PAIRS)))


@pytest.mark.parametrize(
    ("source", "target", "is_swapped"),
    [
        ("train.de", "train.en", True),
        ("news.en-de.de.gz", "news.en-de.en.gz", True),
        ("de/train.txt", "en/train.txt", True),
        ("German.txt", "English.txt", True),
        ("a.de_DE", "a.en_US", True),
        ("train.fr", "train.en", True),
        ("news.de-en.en", "news.de-en.de", False),
        ("de/train.en", "de/train.de", False),
        ("train.src", "train.tgt", False),
    ],
)
def test_files_whose_names_go_the_other_way_are_refused(source, target, is_swapped):
    data = Data(train={"source": source, "target": target})
    if not is_swapped:
        check_file_names(data, EN_DE)
        return
    with pytest.raises(HalfpintError, match=f"source is {source} and the target {target}"):
        check_file_names(data, EN_DE)


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        ("A little , I think .", "spaces before commas"),
        ("A do@@ g runs.", "@@"),
        ("A well @-@ known dog.", "@-@"),
        ("Il court, non ? Oui : à @bob.", None),
    ],
)
def test_tokenized_text_gets_a_warning(tmp_path, line, sign):
    source, target = write(tmp_path, {"a.en": line, "a.de": "Ja, gut."})
    reader = CorpusReader(Data(train={"source": source, "target": target}), EN_DE)
    list(reader.records("train"))
    assert [sign in warning for warning in reader.metadata()["warnings"]] == [True] * bool(sign)


def test_a_stray_cell_is_refused_before_the_gap_is_filled(read):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["en", "de"])
    book.active["XFD1048576"] = "x"
    book.save(content)
    with pytest.raises(HalfpintError, match=r"stray cell.* row 1,048,576 and column 16,384"):
        read("a.xlsx", content.getvalue())


def test_a_long_run_of_combining_marks_is_normalized_in_parts_and_loses_nothing():
    text = "Tu\u0308r x" + "\u0301\u0316" * 32_000
    assert normalize(text).startswith("Tür x\u0316")
    assert normalize(text)[-300:].count("\u0316") > 100  # As a whole, it would be sorted.
    assert sorted(unicodedata.normalize("NFC", text[:2000])) == sorted(normalize(text[:2000]))
