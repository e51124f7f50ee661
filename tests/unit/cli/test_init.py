"""Write a config with `halfpint init`."""

import gzip
import json
from pathlib import Path

import pytest
import yaml

from halfpint import cli
from halfpint.cli.init.proposal import Text, Texts, choose_sizing, training_lines
from halfpint.config.data import Languages
from halfpint.config.loading import load_config
from halfpint.config.pretraining import pretrainings
from halfpint.data.corpora import read_pairs
from helpers import pairs, write_corpus
from samples import WRITERS, as_bytes, escaped, table, tmx, zipped

CORPUS = pairs(30)


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def init(*arguments, files=None, succeeds=True):
        for name, content in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(as_bytes(content))
        assert cli.main(["init", *(files or ()), *arguments]) == (not succeeds)
        return capsys.readouterr()

    return init


def load_written(name="config.yaml"):
    """Return the config's languages, and the pairs of its first corpus."""
    config = load_config([Path(name)])
    corpus = list(read_pairs(config.data.train[0], config.languages, []))
    return (config.languages.source, config.languages.target), corpus


def lines(side):
    return "".join(f"{pair[side]}\n" for pair in CORPUS)


@pytest.mark.parametrize(
    "files",
    [
        *({name: WRITERS[name](CORPUS)} for name in ("a.tmx", "a.xlf", "a.po", "a.tsv", "a.csv")),
        {"a.tmx": tmx([{"de-AT": de, "EN-GB": en} for en, de in escaped(CORPUS)])},
        {"a.csv": table([("My list",), ("id", "Englisch", "Deutsch"), *((7, *p) for p in CORPUS)])},
        {"news.en-de.txt": table(CORPUS, delimiter="\t")},
        {"a.en": lines(0), "a.de": lines(1)},
        {"a.csv": table([("Target (DE)", "Source (EN)"), *(pair[::-1] for pair in CORPUS)])},
        {
            "x_English.txt.gz": gzip.compress(lines(0).encode()),
            "x_German.txt.gz": gzip.compress(lines(1).encode()),
        },
        {"odd {dir}: #1, 'a'/it.en": lines(0), "odd {dir}: #1, 'a'/it.de": lines(1)},
    ],
    ids=lambda files: next(iter(files)),
)
def test_formats_languages_and_columns_are_detected(init, files):
    output = init(files=files)
    assert load_written() == (("en", "de"), CORPUS)
    assert "30 pairs" in output.out
    assert [text in output.out for pair in CORPUS[:4] for text in pair] == [True] * 6 + [False] * 2


@pytest.mark.parametrize(
    "files",
    [
        *({name: WRITERS[name](CORPUS)} for name in ("a.xlsx", "a.jsonl", "a.parquet")),
        {"a.zip": zipped({"B.de-en.de": lines(1), "B.de-en.en": lines(0), "README": ""})},
        {"a.de": lines(1), "a.en": lines(0)},
        {"first.txt": lines(0), "second.txt": lines(1)},
        {"news-ref.deu.txt": lines(1), "news-src.eng.txt": lines(0)},
        {"a.de_DE": lines(1), "a.en_XX": lines(0)},
        {"a.tsv": table([(source, "noun", target) for source, target in CORPUS], delimiter="\t")},
        {"de/a.txt": lines(1), "en/a.txt": lines(0)},
        {"target.txt": lines(1), "source.txt": lines(0)},
        {"a.trg": lines(1), "a.src": lines(0)},
    ],
    ids=lambda files: next(iter(files)),
)
def test_language_flags_set_the_direction(init, files):
    init("--source", "en", "--target", "de", files=files)
    assert load_written() == (("en", "de"), CORPUS)


def test_norwegian_is_not_a_yaml_boolean_and_one_language_flag_is_enough(init):
    init("--target", "no", files={"a.tmx": tmx(escaped(CORPUS), ("nb-NO", "de"))})
    assert load_written() == (("de", "no"), [pair[::-1] for pair in CORPUS])


def test_file_names_give_the_split_and_paths_are_relative_to_the_config(init):
    for name in ("train", "dev", "test2016"):
        write_corpus(Path("data"), name, CORPUS)
    files = sorted(map(str, Path("data").iterdir()))
    output = init(*files, "--source", "en", "--output", "settings/custom.yaml")
    data = load_config([Path("settings/custom.yaml")]).data
    names = [corpus.source.name for corpus in data.corpora.values()]
    assert names == ["train.en", "dev.en", "test2016.en"]
    assert load_written("settings/custom.yaml") == (("en", "de"), CORPUS)
    assert "halfpint run --configfile settings/custom.yaml" in output.err


def test_a_test_set_inside_an_archive_is_not_trained_on(init):
    files = {
        f"{name}.{code}": lines(side)
        for name in ("train", "testset")
        for side, code in enumerate(("en", "de"))
    }
    init("--source", "en", files={"a.zip": zipped(files)})
    data = load_config([Path("config.yaml")]).data
    assert [corpus.member for corpus in data.corpora.values()] == ["train.*", "testset.*"]


def test_scripts_that_contradict_the_languages_get_a_warning(init):
    rows = [f"{source}\t{'我们走' * 4}{'吧' * n}\n" for n, (source, _) in enumerate(CORPUS)]
    files = {"a.tsv": "".join(rows)}
    assert "swapped" in init("--source", "zh", "--target", "en", files=files).err


def test_options_that_a_file_needs_reach_the_config(init):
    content = table([("Note", "Old", "New"), *(("See me", *p) for p in CORPUS)]).encode("latin1")
    arguments = ["--source", "en", "--target", "de"]
    assert "`encoding`" in init(*arguments, files={"a.csv": content}, succeeds=False).err
    arguments += ["a.csv", "--encoding", "latin-1"]
    assert "'Note', 'Old', 'New'" in init(*arguments, succeeds=False).err
    init(*arguments, "--columns", "Old", "New")
    assert load_written() == (("en", "de"), CORPUS)


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({"a.tsv": table(CORPUS, delimiter="\t")}, [], "--source en --target de"),
        ({"a.tmx": tmx([{"en": "a", "de": "b", "fr": "c"}])}, [], "en, de, fr"),
        ({"a.en": lines(0), "a.de": lines(1) + "More.\n"}, [], "has 30 lines"),
        ({"a.en": lines(0)}, ["--source", "en", "--target", "de"], "{source: …, target: …}"),
        ({"test.tmx": tmx(escaped(CORPUS))}, [], "0 usable pairs"),
        ({"a.tmx": tmx([{"en": "a", "zh-CN": "b", "zh-TW": "c"}])}, [], "zh-cn, zh-tw"),
        ({"a.tmx": ""}, [], "a.tmx"),
        ({}, ["missing.tmx"], "missing.tmx is not a file"),
        ({"a.csv": "x"}, ["--encoding", "klingon"], "--encoding: unknown encoding"),
    ],
)
def test_failed_detection_gives_one_message_and_no_config(init, files, arguments, words):
    output = init(*arguments, files=files, succeeds=False)
    assert words in output.err
    assert len(output.err.splitlines()) == 1
    assert not Path("config.yaml").exists()


def test_an_existing_config_is_never_overwritten(init):
    Path("config.yaml").write_text("mine")
    assert "--output" in init(files={"a.po": WRITERS["a.po"](CORPUS)}, succeeds=False).err
    assert Path("config.yaml").read_text() == "mine"


def test_too_little_data_is_a_warning_with_remedies_that_the_config_spells_out(init):
    output = init(files={"a.tsv": WRITERS["a.tsv"](CORPUS)})
    assert all(words in output.err for words in ("too few", "Hugging Face", "init_from"))
    text = Path("config.yaml").read_text()
    for key in ("teacher", "mono", "init_from", "gates"):
        text = text.replace(f"# {key}:", f"{key}:")
    Path("config.yaml").write_text(text)
    assert load_config([Path("config.yaml")]).teacher.kind == "huggingface"


def test_the_model_and_its_training_suit_the_corpus_and_the_machine(monkeypatch):
    def sizing(pairs, cores):
        monkeypatch.setattr("halfpint.cli.init.machine.available_cores", lambda: cores)
        return choose_sizing(Texts(Text(pairs, 15 * pairs)))

    small, large, slow = sizing(1_000, 8), sizing(600_000, 8), sizing(30_000_000, 1)
    assert (small.preset, large.preset, slow.preset) == ("micro", "tiny", "micro")
    assert small.vocab_size < large.vocab_size
    assert max(large.hours, slow.hours) <= 24


MORE = pairs(330)[30:]
MORE_EN, MORE_DE = ("".join(f"{pair[side]}\n" for pair in MORE[side:]) for side in (0, 1))


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"news.en": MORE_EN, "wiki.de": MORE_DE}, []),
        ({"mono.en": MORE_EN, "mono.de": MORE_DE + "Eins mehr.\n"}, []),
        ({"mono/English.txt": MORE_EN, "mono/news.en-de.de": MORE_DE}, []),
        ({}, ["--mono-source", "first", "--mono-target", "second"]),
    ],
)
def test_monolingual_files_are_pretrained_on_once_and_back_translated(init, files, arguments):
    Path("first").write_text(MORE_EN)
    Path("second").write_text(MORE_DE)
    output = init(*arguments, files={"a.en": lines(0), "a.de": lines(1)} | files)
    config = load_config([Path("config.yaml")])
    assert load_written() == (("en", "de"), CORPUS)
    texts = [*config.data.mono.source, *config.data.mono.target]
    assert [text.path.name for text in texts] == [
        Path(name).name for name in files or ("first", "second")
    ]
    assert [shared.shape for shared in pretrainings(config).values()] == ["micro"]
    assert config.students["student"].pretrain == config.back_translation.pretrain
    assert config.distill.references == 0.1
    assert "too few to train" not in output.err
    assert "only for the vocabulary" not in output.err


def test_texts_of_equal_length_and_other_names_are_no_corpus(init):
    texts = {"news.en": MORE_EN, "wiki.de": MORE_EN.replace("e", "ä")}
    init(files={"a.en": lines(0), "a.de": lines(1)} | texts)
    assert load_written() == (("en", "de"), CORPUS)


def test_source_text_alone_is_pretrained_on_and_target_text_is_advised(init):
    output = init(files={"a.tmx": tmx(escaped(CORPUS)), "news.en": MORE_EN})
    config = load_config([Path("config.yaml")])
    assert config.students["student"].pretrain
    assert (config.teachers, config.distill.references) == ({}, None)
    assert "--mono-target" in output.err


def test_a_little_monolingual_text_neither_is_pretrained_on_nor_outweighs_the_pairs(init):
    output = init(files={"a.tmx": tmx(escaped(CORPUS)), "news.de": "Ein Hund rennt.\n"})
    assert "target text only for the vocabulary, as it has fewer lines" in output.err
    config = load_config([Path("config.yaml")])
    assert len(config.data.mono.target) == 1
    assert (pretrainings(config), config.teachers, config.distill.references) == ({}, {}, None)


@pytest.mark.parametrize(
    ("name", "words"), [("notes.txt", "--mono-source or --mono-target"), ("dev.de", "data.valid")]
)
def test_a_lone_file_of_unknown_use_is_refused(init, name, words):
    output = init(files={"a.tmx": tmx(escaped(CORPUS)), name: MORE_DE}, succeeds=False)
    assert name in output.err
    assert words in output.err


@pytest.mark.parametrize(
    ("pair_count", "sides", "roles", "pretrains", "references"),
    [
        (3_000, ["source"], [], True, None),
        (3_000, ["source", "target"], ["back_translation"], True, 0.1),
        (10_000, ["source"], [], False, None),
        (10_000, ["target"], ["back_translation"], True, 0.5),
        (29_000, ["source", "target"], ["teacher"], False, None),
    ],
)
def test_the_recipe_follows_the_corpus_size(pair_count, sides, roles, pretrains, references):
    texts = Texts(Text(pair_count, 12 * pair_count), **dict.fromkeys(sides, Text(145_000, 1.6e6)))
    languages = Languages(source="en", target="de")
    config = yaml.safe_load("\n".join(training_lines(languages, texts, choose_sizing(texts))))
    assert [role for role in ("teacher", "back_translation") if role in config] == roles
    assert ("pretrain" in config["students"]["student"]) == pretrains
    assert config.get("distill", {}).get("references") == references


def test_a_vast_text_gets_only_hours_of_pretraining():
    vast = Text(10**9, 1.5e10)
    sizing = choose_sizing(Texts(Text(3_000, 4.5e4), vast, vast))
    assert 0 < sizing.pretraining_updates < sizing.updates
    assert sizing.hours <= 32


def test_a_first_unit_with_one_language_does_not_set_the_direction(init):
    init(files={"a.tmx": tmx([{"de": "Allein."}, *escaped(CORPUS)], languages=("en", "de"))})
    assert load_written() == (("en", "de"), CORPUS)


def test_language_names_in_a_row_do_not_beat_the_files_name(init):
    corpus = [CORPUS[0], ("French", "Italienisch"), *CORPUS[1:]]
    init(files={"crawl.en-de.tsv": table(corpus, delimiter="\t")})
    assert load_written() == (("en", "de"), corpus)


def test_catalogues_of_programs_with_dev_or_test_in_their_names_are_trained_on(init):
    names = ["apt.po", "dpkg-dev.po", "pg_test_timing.po", "test.po"]
    output = init(files=dict.fromkeys(names, WRITERS["a.po"](CORPUS))).out
    assert output.endswith(
        "  train: 90 usable pairs, from apt.po, dpkg-dev.po, pg_test_timing.po\n"
        "  valid: held out of train\n  test: 30 usable pairs, from test.po\n"
    )


@pytest.mark.parametrize("arguments", [["app/de.json", "app/en.json"], ["app"]])
def test_resource_files_go_from_english(init, arguments):
    Path("app").mkdir()
    for side, code in enumerate(("en", "de")):
        strings = {f"key{n}": pair[side] for n, pair in enumerate(CORPUS)}
        Path(f"app/{code}.json").write_text(json.dumps(strings, indent=2))
    init(*arguments)
    assert load_written() == (("en", "de"), CORPUS)
