"""Clean a corpus of plain-text files in one job."""

import bz2
import gzip
import lzma
import unicodedata

import pytest
from xopen import xopen

from halfpint import HalfpintError
from halfpint.config.data import Data, Languages
from halfpint.data.cleaning import prepare_corpus
from halfpint.formats import layout
from halfpint.text.lines import MAX_LINE_CHARACTERS
from halfpint.utils.files import read_json, read_lines, read_tsv
from helpers import pairs, write_corpus

CLEAN = pairs(200)
GERMAN = "".join(f"{target}\n" for _, target in CLEAN)
VALID = [("A quiet evening.", "Ein ruhiger Abend.")]
TEST = [("The last train.", "Der letzte Zug.")]


class CorpusStage:
    """A `CorpusStage` writes corpora into a folder, cleans them, and keeps the report."""

    def __init__(self, folder):
        self.folder = folder
        self.files = {
            "train": [self.write("train", CLEAN)],
            "valid": self.write("valid", VALID),
            "test": {"news": self.write("test", TEST)},
        }

    def write(self, name, corpus):
        return write_corpus(self.folder, name, corpus)

    def run(self, train=None, **changes):
        if train is not None:
            self.write("train", train)
        languages = Languages(source="en-GB", target="deu")
        prepare_corpus(Data(**self.files | changes), self.folder, languages)
        self.report = read_json(self.folder / layout.CLEANING)
        self.dropped = {reason: count for reason, count in self.report["dropped"].items() if count}
        kept = list(read_tsv(self.folder / layout.TRAIN_PAIRS))
        assert len(kept) == self.report["kept"] == self.report["read"] - sum(self.dropped.values())
        return kept

    def run_with_target(self, name, content, **settings):
        (self.folder / name).write_bytes(content)
        self.files["train"][0] |= {"target": str(self.folder / name), **settings}
        return self.run()

    def lines(self, path):
        return list(read_lines(self.folder / path))


@pytest.fixture
def stage(tmp_path):
    return CorpusStage(tmp_path)


@pytest.mark.parametrize("character", ["\r", "\u2028", "\x85", "\f", "\0", "\t", "\v", "\x1c"])
def test_a_stray_control_character_ends_no_line(stage, character):
    kept = stage.run([(f"One{character}line.", "Eine Zeile."), *CLEAN])
    assert kept == [("One line.", "Eine Zeile."), *CLEAN]


SAVED_AS = {
    "crlf.de": GERMAN.replace("\n", "\r\n").encode(),
    "bom.de": GERMAN.encode("utf-8-sig"),
    "cr.de": GERMAN.replace("\n", "\r").encode(),
    "utf16le.de": ("\ufeff" + GERMAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf16be.de": ("\ufeff" + GERMAN).encode("utf-16-be"),
    "unended.de": GERMAN.rstrip().encode(),
    "blank-end.de": (GERMAN + "\n \n\r\n").encode(),
    "nfd.de": unicodedata.normalize("NFD", GERMAN).encode(),
    "de.gz": gzip.compress(GERMAN.encode()),
    "de.bz2": bz2.compress(GERMAN.encode()),
    "de.xz": lzma.compress(GERMAN.encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_line_endings_boms_and_compression_do_not_change_the_corpus(stage, name):
    assert stage.run_with_target(name, SAVED_AS[name]) == CLEAN


def test_latin_1_is_an_error_until_the_encoding_is_named(stage):
    line = next(number for number, pair in enumerate(CLEAN, 1) if not pair[1].isascii())
    with pytest.raises(HalfpintError, match=rf"old\.de, line {line}: .*`encoding`"):
        stage.run_with_target("old.de", GERMAN.encode("latin-1"))
    assert not (stage.folder / layout.TRAIN_PAIRS).exists()
    assert stage.run_with_target("old.de", GERMAN.encode("latin-1"), encoding="latin-1") == CLEAN


def test_a_few_undecodable_lines_are_dropped_but_not_from_a_test_set(stage):
    assert stage.run_with_target("train.de", b"\xe4" + GERMAN.encode()) == CLEAN[1:]
    assert stage.dropped == {"undecodable": 1}
    with pytest.raises(HalfpintError, match=r"train\.de, line 1: .*`encoding`"):
        stage.run(test={"news": stage.files["train"][0]})


@pytest.mark.parametrize("name", ["train", "valid", "test"])
def test_unequal_line_counts_name_both_files_and_counts(stage, name):
    (stage.folder / f"{name}.en").write_text("a\nb\nc\n\n")
    (stage.folder / f"{name}.de").write_text("w\nx\ny\nz\n")
    with pytest.raises(HalfpintError, match=rf"{name}\.en has 3 lines, but .*{name}\.de has 4"):
        stage.run()


def test_a_blank_side_drops_a_training_pair_and_keeps_a_test_set_aligned(stage):
    stage.write("test", [("", "Leer."), ("Full.", ""), *TEST])
    assert stage.run([("Alone.", " "), *CLEAN]) == CLEAN
    assert stage.dropped == {"blank": 1}
    assert stage.lines(layout.test_source("news")) == ["", "Full.", TEST[0][0]]
    assert stage.lines(layout.test_reference("news")) == ["Leer.", "", TEST[0][1]]


def test_evaluation_sentences_are_dropped_from_training_and_monolingual_data(stage):
    leaks = [(TEST[0][0].upper(), "Ein anderer Satz."), ("Another sentence.", VALID[0][1])]
    mono = stage.write("mono", [*TEST, *VALID, ("It stays.", "Es bleibt.")])
    assert stage.run(leaks + CLEAN, mono=mono) == CLEAN
    assert stage.dropped == {"in_valid_or_test": 2}
    assert stage.lines(layout.MONOLINGUAL["target"]) == ["Es bleibt."]
    assert stage.report["mono"]["source"]["dropped"]["in_valid_or_test"] == 2


def test_entities_are_unescaped_and_counted(stage):
    untouched = ("R&D at /x?a=b&copy=c &nothing;", "Forschung & Entwicklung")
    escaped = ("It&apos;s tea &amp; cake", "Tee&#10;und S&#xFC;&szlig;es")
    assert stage.run([escaped, untouched]) == [("It's tea & cake", "Tee und Süßes"), untouched]
    assert stage.report["unescaped"] == 1
    assert stage.run(clean={"unescape_entities": False}) == [escaped, untouched]


@pytest.mark.parametrize(
    ("key", "reason", "pair"),
    [
        ("max_words", "max_words", ("go " * 150 + "on", "geh " * 150 + "weiter")),
        ("max_ratio", "max_ratio", ("Yes.", "Das ist ein viel zu langer Satz dafür.")),
        ("min_letter_share", "min_letter_share", ("1234 5678 a", "1234 5678 b")),
        ("drop_copies", "copy", ("Not translated.", "not translated.")),
        ("deduplicate", "duplicate", CLEAN[0]),
    ],
)
def test_each_filter_counts_its_drops_and_can_be_switched_off(stage, key, reason, pair):
    assert stage.run([*CLEAN, pair]) == CLEAN
    assert stage.dropped == {reason: 1}
    assert stage.run(clean={key: False}) == [*CLEAN, pair]


def test_any_script_passes_the_filters(stage):
    english = "We walked to the station together early this morning because it had stopped raining."
    targets = [
        "因为雨停了，我们今天一大早就一起走到了车站。",
        "雨がやんだので、私たちは今朝早く一緒に駅まで歩きました。",
        "เช้านี้เราเดินไปสถานีด้วยกันแต่เช้าเพราะฝนหยุดตกแล้ว",
        "बारिश रुकी थी, इसलिए हम सुबह साथ में स्टेशन तक पैदल गए।",
        "Ko pyhareve roguata oñondive pe estaciónpe, g̃uarã opi rupi ama.",
    ]
    assert len(stage.run([(english, target) for target in targets])) == len(targets)


def test_a_swapped_corpus_gets_a_warning(stage, capsys):
    right = [("A dog runs.", "Собака біжить."), ("A cat sleeps.", "Кіт спить.")]
    corpora = [stage.write("swapped", [pair[::-1] for pair in right]), stage.write("right", right)]
    stage.files["train"] = corpora
    stage.run(valid=stage.write("valid", [("Good day.", "Добрий день.")]))
    (warning,) = stage.report["warnings"]
    assert warning.startswith("swapped.en / swapped.de may have source and target swapped")
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize("sets", [{}, {"valid": None, "test": {}}])
def test_cleaning_that_leaves_nothing_gives_the_count_per_filter(stage, sets):
    with pytest.raises(HalfpintError, match=r"none of 3 .*blank 1, min_letter_share 1, copy 1"):
        stage.run([("", "a"), ("1", "2"), ("same", "same")], **sets)
    assert not (stage.folder / layout.TRAIN_PAIRS).exists()


def test_held_out_pairs_depend_on_the_source_not_on_the_order(stage):
    def held_out(corpus):
        train = stage.run(corpus, valid=None, test={})
        valid = [source for source, _ in read_tsv(stage.folder / layout.VALID_PAIRS)]
        test = stage.lines(layout.test_source("heldout"))
        assert len(valid) == len(test) == 16
        assert len({*valid, *test} - {source for source, _ in train}) == 32
        assert stage.dropped == {"held_out": 32, "in_valid_or_test": 32}
        return valid, test

    doubled = CLEAN + [(source, f"Also: {target}") for source, target in CLEAN]
    assert held_out(doubled) == held_out(doubled[::-1])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_truncated_compressed_file_is_an_error(stage, suffix):
    with xopen(stage.folder / f"whole.{suffix}", "wb", threads=0) as stream:
        stream.write(GERMAN.encode())
    whole = (stage.folder / f"whole.{suffix}").read_bytes()
    with pytest.raises(HalfpintError, match=rf"cannot read .*cut\.{suffix}"):
        stage.run_with_target(f"cut.{suffix}", whole[:-20])


@pytest.mark.parametrize("name", ["page.de", "page.de.gz"])
def test_a_saved_web_page_is_an_error(stage, name):
    with pytest.raises(HalfpintError, match=rf"{name}.*ownload"):
        stage.run_with_target(name, b"<!DOCTYPE html>\n<title>404</title>\n")


def test_an_overlong_line_is_an_error(stage):
    with pytest.raises(HalfpintError, match=r"long\.gz, line 2: longer than"):
        stage.run_with_target("long.gz", gzip.compress(b"ok\n" + b"a" * 3 * MAX_LINE_CHARACTERS))


def test_dropping_most_of_the_corpus_is_a_warning(stage):
    stage.run([*CLEAN[:2], *[("1", "2")] * 3])
    assert "dropped most of the corpus (min_letter_share 3)" in stage.report["warnings"][0]


@pytest.mark.parametrize(("switch", "dropped"), [(False, (0, 0)), ("mono", (0, 1)), (True, (2, 1))])
def test_the_language_filter_drops_other_languages_and_keeps_short_lines(stage, switch, dropped):
    french = "Le vieux chien dort tranquillement devant la porte de la maison."
    good = (
        "The old dog sleeps by the door of the house.",
        "Der alte Hund schläft vor der Haustür.",
    )
    mono = stage.write("mono", [(good[0], ""), (french, ""), ("Taxi", "")])["source"]
    corpus = [good, ("Hotel bar", "Hotelbar!"), (good[0], french), good[::-1]]
    stage.run(corpus, mono={"source": mono}, clean={"language_filter": switch})
    reports = (stage.report, stage.report["mono"]["source"])
    assert tuple(report["dropped"]["language"] for report in reports) == dropped
