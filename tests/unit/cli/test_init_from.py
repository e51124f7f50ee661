"""Write a config that compresses a model, with `halfpint init --from`."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import opus_mt
from halfpint import cli
from halfpint.cli.init.cuts import choose_cut
from halfpint.converters.exporting import export_model
from halfpint.pipeline.plan import Plan
from halfpint.stages.prune import PruneSettings, prune_model
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import write_lines, write_tsv
from helpers import pairs, random_model, sentences, write_corpus
from samples import tmx

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

PARENT = random_model("attention", width=128, heads=4, feed_forward=512)


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Return a function that runs `init --from`, and returns the planned config or the error."""
    monkeypatch.chdir(tmp_path)
    PARENT.save(Path("parent.safetensors"))
    write_lines(Path("my-english.txt"), sentences(30))

    def init(*arguments, model="parent.safetensors"):
        capsys.readouterr()
        if cli.main(["init", *(["--from", model] if model else []), *arguments]):
            assert not Path("config.yaml").exists()
            *progress, line = capsys.readouterr().err.splitlines()
            assert all(note.startswith("imported") for note in progress)
            return line
        return Plan.make([Path("config.yaml")], {}, write_caches=False).config

    return init


def test_source_text_is_enough(init):
    config = init("my-english.txt", "--max-bytes", "0.5MB")
    assert (config.languages.source, config.languages.target) == ("en", "de")
    assert [text.name for text in config.data.mono.source] == ["my-english.txt"]
    assert (config.data.train, config.teacher.kind) == ([], "parent")
    assert config.gates.max_bytes == 500_000


def test_a_translation_memory_adapts_the_parent_and_a_test_set_stays_one(init):
    Path("memory.tmx").write_text(tmx(pairs(30)))
    write_corpus(Path(), "test", pairs(5))
    config = init("memory.tmx", "my-english.txt", "test.en", "test.de")
    assert config.adapts_parent
    assert (len(config.data.mono.source), config.data.test_names) == (1, ["test"])


def test_a_model_of_several_targets_needs_one_chosen(init):
    opus_mt.save(*opus_mt.build(Path("opus"), tags=(">>deu<<", ">>nld<<")), Path("opus"))
    assert "2 target languages, such as deu, nld. Give one as --target" in init(
        "my-english.txt", model="opus"
    )
    assert "does not translate into fr" in init("my-english.txt", "--target", "fr", model="opus")
    assert init("my-english.txt", "--target", "nl", model="opus").languages.target == "nl"


@pytest.mark.parametrize("deploy", [None, "bergamot", "ctranslate2", "marian"])
@pytest.mark.parametrize("max_bytes", [450_000, 1_100_000, 5_000_000])
def test_the_chosen_cut_fits_and_runs_in_its_engine(tmp_path, deploy, max_bytes):
    cut = choose_cut(PARENT, max_bytes, deploy)
    write_tsv(tmp_path / "pairs.tsv", pairs(10))
    student = prune_model(PARENT, PruneSettings(prune=cut.prune), [tmp_path / "pairs.tsv"])
    (student if deploy == "marian" else student.binarized(cut.bits)).save(tmp_path / "student")
    shipped = [tmp_path / "student"]
    if deploy:
        export_model(shipped[0], deploy, tmp_path / "export", sentences(5))
        shipped = (tmp_path / "export").iterdir()
    assert 0.5 * cut.bytes < sum(path.stat().st_size for path in shipped) <= cut.bytes <= max_bytes


def test_4_bits_come_before_a_narrower_model():
    cuts = [choose_cut(PARENT, limit, None) for limit in range(1_000_000, 100_000, -100_000)]
    kinds = [(cut.bits, bool(cut.prune.heads)) for cut in cuts]
    assert list(dict.fromkeys(kinds)) == [(8, False), (4, False), (4, True)]


@pytest.mark.parametrize("bits", [8, 4])
def test_a_binarized_parent_is_cut_as_its_original_is(bits):
    assert choose_cut(PARENT.binarized(bits), 500_000, None) == choose_cut(PARENT, 500_000, None)


def test_a_folder_of_source_text_gives_each_file_and_an_archive_is_refused(init):
    for number in range(3):
        write_lines(Path(f"book/chapter{number}.txt"), sentences(20 + number))
    assert "Unpack it" in init(shutil.make_archive("book", "zip", "book"))
    assert len(init("book").data.mono.source) == 3


def test_a_small_memory_and_text_of_another_language_are_warned_of(init, capsys):
    Path("memory.tmx").write_text(tmx(pairs(50)))
    write_lines(Path("corpus.fr"), sentences(30))
    init("memory.tmx", "corpus.fr")
    warnings = capsys.readouterr().err
    assert "held out of your 50 pairs, and gets 2" in warnings
    assert "corpus.fr is named for fr, but is taken as text in en" in warnings


def test_a_folder_is_imported_again_only_if_the_model_changes(init, monkeypatch):
    monkeypatch.setenv("HALFPINT_CACHE", str(cache := Path("cache").absolute()))
    folder = Path("models/opus")
    opus_mt.save(*opus_mt.build(folder), folder)
    init("my-english.txt", model=str(folder))
    for name, count in (("notes.txt", 1), ("README.md", 2)):
        (folder / name).write_text("A note.")
        Plan.make([Path("config.yaml")], {}, write_caches=False)
        assert len(list(cache.glob("models/*.safetensors"))) == count

    shutil.move("models", "results/en-de")
    with pytest.raises(HalfpintError, match="models/opus does not exist"):
        Plan.make([Path("config.yaml")], {}, write_caches=False)
    moved = {"students": {"student": {"init_from": "results/en-de/opus"}}}
    with pytest.raises(HalfpintError, match="inside this run's own folder"):
        Plan.make([Path("config.yaml")], moved, write_caches=False)


@pytest.mark.parametrize(
    ("arguments", "model", "words"),
    [
        (["--max-bytes", "10kB"], "parent.safetensors", "no cut of this model fits in 10,000"),
        (["--deploy", "ctranslate2"], "ssru.safetensors", "has no SSRU"),
        (["--deploy", "bergamot"], "ssru.safetensors", "multiple of 64"),
        (["--source", "fr"], "parent.safetensors", "translates from en, not fr"),
        ([], "unnamed.safetensors", "--source en --target de"),
        ([], "missing.safetensors", "--from: missing.safetensors does not exist"),
        (["--max-bytes", "1MB"], None, "Name it with --from"),
        (["my.de"], "parent.safetensors", "my.de is named for de"),
        (["de.txt"], "parent.safetensors", "de.txt is named for de"),
        (["my-german.txt"], "parent.safetensors", "my-german.txt"),
        (["other.txt"], "parent.safetensors", "both have 30 lines"),
    ],
)
def test_what_cannot_work_is_refused_at_once(init, arguments, model, words):
    random_model().save(Path("ssru.safetensors"))
    replace(PARENT, source_language="und", target_language="und").save(Path("unnamed.safetensors"))
    for name in ("my.de", "de.txt"):
        write_lines(Path(name), ["Hallo"])
    for name in ("other.txt", "my-german.txt"):
        write_lines(Path(name), (target for _, target in pairs(30)))
    source = "text.txt" if arguments[:1] in (["my.de"], ["my-german.txt"]) else "my-english.txt"
    write_lines(Path(source), sentences(30))
    assert words in init(source, *arguments, model=model)
