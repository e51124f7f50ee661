"""Test translating in shards and merging them, with programs and halfpint models as teachers."""

import os
import shutil

import pytest
from sacrebleu import sentence_chrf

from halfpint import HalfpintError, Translator
from halfpint.config.teachers import TeacherSettings
from halfpint.data.filters import format_drops
from halfpint.formats import layout
from halfpint.stages.distill import ShardSettings, translate_shard
from halfpint.stages.merge import MergeSettings, merge_shards
from halfpint.teachers.command import CommandKind
from halfpint.teachers.kinds import teacher_kind
from halfpint.utils.files import read_json, read_tsv, write_json, write_lines, write_tsv
from halfpint.utils.progress import Progress
from helpers import FIXTURES, pairs, random_model, sentences
from programs import python_command

PARALLEL, MONO = pairs(30), sentences(50)[25:]


@pytest.fixture
def folder(tmp_path):
    write_tsv(tmp_path / layout.TRAIN_PAIRS, PARALLEL)
    write_tsv(tmp_path / layout.VALID_PAIRS, [("This is held out.", "Das bleibt draußen.")])
    write_lines(tmp_path / layout.MONOLINGUAL["source"], MONO)
    write_lines(tmp_path / layout.MONOLINGUAL["target"], ["Eins.", "Zwei."])
    mono = {"source": {"kept": len(MONO)}, "target": {"kept": 2}}
    write_json(tmp_path / layout.CLEANING, {"kept": len(PARALLEL), "mono": mono})
    return tmp_path


def distill(folder, teacher, role="teacher", shards=1, **keys):
    if "kind" not in teacher:
        teacher = {"kind": "command", "run": teacher, "folder": folder}
    settings = TeacherSettings(
        role=role, languages={"source": "en", "target": "de"}, teacher=teacher
    )
    teacher_kind(settings).describe(folder).save(folder, role)
    for shard in range(1, shards + 1):
        translate_shard(
            settings,
            ShardSettings(shard=shard, shards=shards, **keys),
            folder=folder,
            checkpoint=folder / layout.shard_journal(role, shard),
            output=folder / layout.shard(role, shard),
            threads=1,
        )
    merge_shards(MergeSettings(role=role, shards=shards, max_ratio=2.5, tests=[]), folder)
    return list(read_tsv(folder / layout.distilled(role)))


@pytest.mark.parametrize("shards", [1, 3, 12])
def test_each_source_is_translated_once_in_the_corpus_order_whatever_the_shards(folder, shards):
    lines = dict.fromkeys([*(source for source, _ in PARALLEL), *MONO])
    assert distill(folder, "sed s/^/Ja,/", shards=shards) == [
        (line, f"Ja,{line}") for line in lines
    ]


def test_back_translations_become_the_source_side(folder):
    assert distill(folder, "sed s/^/Ja,/", "back_translation") == [
        ("Ja,Eins.", "Eins."),
        ("Ja,Zwei.", "Zwei."),
    ]


def test_bad_translations_are_dropped_and_counted(folder, capsys):
    answers = ["", "", "Ein Hund " * 3, "Ja.", "Das bleibt draußen."] + [
        "Ein Hund läuft sehr weit."
    ] * 2
    write_tsv(folder / layout.TRAIN_PAIRS, [(f"A dog runs to {n} today.", "-") for n in "ABCDEFG"])
    write_lines(folder / layout.MONOLINGUAL["source"], [])
    assert len(distill(folder, python_command(f"print(*{answers}, sep='\\n')"))) == 2
    counts = read_json(folder / layout.distilled_counts("teacher"))
    assert format_drops(counts["dropped"]) == "empty 2, looping 1, max_ratio 1, in_valid_or_test 1"
    assert counts["examples"]["max_ratio"] == [["A dog runs to D today.", "Ja."]]
    assert "warning: teacher: only 2 of 7" in capsys.readouterr().err


def test_a_shard_resumes_at_the_chunk_that_failed(folder, monkeypatch, capsys):
    monkeypatch.setattr(CommandKind, "chunk_lines", 10)
    run = "echo >> calls; test $(wc -l < calls) -ne 3 && sed s/^/Ja,/"
    with pytest.raises(HalfpintError, match="status 1"):
        distill(folder, run)
    assert not (folder / layout.shard("teacher", 1)).exists()
    resumed = distill(folder, run)
    assert "(20 from the checkpoint)" in capsys.readouterr().err
    assert len((folder / "calls").read_text()) == 3 + 3
    assert resumed == distill(folder, "sed s/^/Ja,/")
    assert "from the checkpoint" not in capsys.readouterr().err  # That is another teacher.


def test_a_shard_saves_and_stops_on_sigterm(folder, monkeypatch):
    monkeypatch.setattr(CommandKind, "chunk_lines", 10)
    interrupt = f"{{ kill {os.getpid()}; sleep 600; }}"
    run = f"echo >> calls; test $(wc -l < calls) -ne 2 || {interrupt}; sed s/^/Ja,/"
    with pytest.raises(HalfpintError, match="stopped at line 10, which is saved"):
        distill(folder, run)
    assert Progress.read(folder / layout.shard_journal("teacher", 1))[:3] == ("line", 10, 55)
    assert len(distill(folder, run)) == 50
    assert len((folder / "calls").read_text()) == 6


def test_a_format_1_journal_still_replays(folder):
    write_lines(folder / layout.MONOLINGUAL["target"], ["Ein Hund.", "Eine Tür."])
    (folder / "checkpoints").mkdir()
    shutil.copy(
        FIXTURES / "format-1/shard.jsonl", folder / layout.shard_journal("back_translation", 1)
    )
    distilled = distill(folder, "cat answers", "back_translation")
    assert distilled == [("A dog.", "Ein Hund."), ("A door.", "Eine Tür.")]


@pytest.mark.parametrize("closest", [False, True])
def test_a_model_gives_its_best_or_the_entry_closest_to_the_reference(folder, closest):
    path = folder / layout.copied_teacher("teacher")
    random_model(favour={"</s>": 2.5}).binarized().save(path)
    distill(folder, {"kind": "halfpint", "path": path}, beam=4, closest_to_reference=closest)
    rows, references = list(read_tsv(folder / layout.shard("teacher", 1))), dict(PARALLEL)
    lists = Translator(path).translate_n_best([line for _, line, _ in rows], beam=4)
    for (_, line, kept), n_best in zip(rows, lists, strict=True):
        texts = [text for text, _ in n_best]
        if closest and line in references:
            texts.sort(key=lambda text: -sentence_chrf(text, [references[line]]).score)
        assert kept == texts[0]
    assert any(row[2] != n_best[0].text for row, n_best in zip(rows, lists, strict=True)) == closest


def test_a_shard_that_was_promised_a_gpu_fails_without_one(folder, monkeypatch):
    monkeypatch.setenv("HALFPINT_DEVICE", "cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    random_model().save(folder / layout.trained_teacher("teacher"))
    with pytest.raises(HalfpintError, match="a GPU was asked for"):
        distill(folder, {"kind": "train"})


def test_a_shard_that_only_replays_its_journal_does_not_load_the_teacher(folder, monkeypatch):
    translated = distill(folder, "sed s/^/Ja,/")
    monkeypatch.setattr(CommandKind, "load", lambda *_, **__: pytest.fail("it was loaded"))
    assert distill(folder, "sed s/^/Ja,/") == translated
