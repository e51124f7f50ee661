"""Shards, their journals and their merging, with programs and halfpint models as teachers."""

import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_chrf

from halfpint import HalfpintError, Translator
from halfpint.config.stages import MergeSettings, ShardSettings
from halfpint.config.teachers import CommandTeacher, TeacherSettings
from halfpint.formats import layout
from halfpint.stages.distill import translate_shard
from halfpint.stages.merge import fault, merge_shards
from halfpint.teachers import kinds
from halfpint.teachers.command import Program
from halfpint.teachers.journal import Journal
from halfpint.utils.files import read_json, read_tsv, write_json, write_lines, write_tsv
from halfpint.utils.progress import Progress
from helpers import FIXTURES, pairs, random_model, sentences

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


def python(code):
    return [sys.executable, "-X", "utf8", "-c", f"import sys\n{code}"]


def program(run):
    return Program(CommandTeacher(kind="command", run=run), "teacher")


def distill(folder, teacher, role="teacher", shards=1, **keys):
    if "kind" not in teacher:
        teacher = {"kind": "command", "run": teacher, "folder": folder}
    settings = TeacherSettings(
        role=role, languages={"source": "en", "target": "de"}, teacher=teacher
    )
    kinds.describe(settings, folder).save(folder, role)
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
    assert distill(folder, "tr a-z A-Z", shards=shards) == [(line, line.upper()) for line in lines]


def test_back_translations_become_the_source_side(folder):
    assert distill(folder, "tr a-z A-Z", "back_translation") == [
        ("EINS.", "Eins."),
        ("ZWEI.", "Zwei."),
    ]


def test_bad_translations_are_dropped_and_counted(folder, capsys):
    answers = ["", "", "Ein Hund " * 3, "Ja.", "Das bleibt draußen."] + [
        "Ein Hund läuft sehr weit."
    ] * 2
    write_tsv(folder / layout.TRAIN_PAIRS, [(f"A dog runs {n} miles.", "-") for n in range(7)])
    write_lines(folder / layout.MONOLINGUAL["source"], [])
    assert len(distill(folder, python(f"print(*{answers}, sep='\\n')"))) == 2
    counts = read_json(folder / layout.distilled_counts("teacher"))
    assert counts["dropped"] == {"empty": 2, "looping": 1, "max_ratio": 1, "in_valid_or_test": 1}
    assert "warning: teacher: only 2 of 7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "translation", "reason"),
    [
        ("A man in a hat.", "Ein Mann mit einem Hut mit einem Hut mit einem Hut.", "looping"),
        ("A dog and a cat run.", "Ein Hund und und und und und und und", "looping"),
        ("A dog runs fast in the park.", "一只狗跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑跑", "looping"),
        ("Run, dog! Run, dog! Run, dog!", "Lauf, Hund! Lauf, Hund! Lauf, Hund!", None),
        ("A very, very big 1000000.", "Eine sehr, sehr große 1000000.", None),
        ("A small dog runs across the wide field.", "一只小狗跑过宽阔的田野。", None),
    ],
)
def test_only_real_loops_count(line, translation, reason):
    assert fault(line, translation, 2.5) == reason


def test_a_shard_resumes_at_the_chunk_that_failed(folder, monkeypatch, capsys):
    monkeypatch.setattr(Program, "chunk_lines", 10)
    run = "echo >> calls; test $(wc -l < calls) -ne 3 && tr a-z A-Z"
    with pytest.raises(HalfpintError, match="status 1"):
        distill(folder, run)
    assert not (folder / layout.shard("teacher", 1)).exists()
    resumed = distill(folder, run)
    assert "(20 from the checkpoint)" in capsys.readouterr().err
    assert len((folder / "calls").read_text()) == 3 + 3
    assert resumed == distill(folder, "tr a-z A-Z")
    assert "from the checkpoint" not in capsys.readouterr().err  # That is another teacher.


@given(
    chunks=st.lists(st.lists(st.text(), max_size=3), min_size=1, max_size=4), cut=st.floats(0, 1)
)
def test_a_journal_cut_anywhere_replays_what_is_whole(tmp_path_factory, chunks, cut):
    path = tmp_path_factory.mktemp("journal") / "journal"

    def run():
        asked = []
        with path.open("a+b") as file:
            journal = Journal(file)
            for key, chunk in enumerate(chunks):
                assert (
                    journal.translations(str(key), lambda chunk=chunk: asked.append(1) or chunk)
                    == chunk
                )
        return len(asked)

    assert run() == len(chunks)
    whole = path.read_bytes()
    path.write_bytes(kept := whole[: int(cut * len(whole))])
    assert run() == len(chunks) - kept.count(b"\n")
    assert path.read_bytes() == whole


def test_a_shard_saves_and_stops_on_sigterm(folder, monkeypatch):
    monkeypatch.setattr(Program, "chunk_lines", 10)
    run = f"echo >> calls; test $(wc -l < calls) -ne 2 || kill {os.getpid()}; tr a-z A-Z"
    with pytest.raises(HalfpintError, match="stopped at line 20, which is saved"):
        distill(folder, run)
    assert Progress.read(folder / layout.shard_journal("teacher", 1))[:3] == ("line", 20, 55)
    assert len(distill(folder, run)) == 50
    assert len((folder / "calls").read_text()) == 5


def test_a_format_1_journal_still_replays(folder):
    write_lines(folder / layout.MONOLINGUAL["target"], ["Ein Hund.", "Eine Tür."])
    (folder / "checkpoints").mkdir()
    shutil.copy(
        FIXTURES / "format-1/shard.jsonl", folder / layout.shard_journal("back_translation", 1)
    )
    found = distill(folder, "cat answers", "back_translation")
    assert found == [("A dog.", "Ein Hund."), ("A door.", "Eine Tür.")]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sys.exit(3)", ["status 3"]),
        ("print('one')", ["given 2 lines, and wrote 1"]),
        ("print('loading', 'one', 'two', sep='\\n')", ["given 2 lines, and wrote 3"]),
        ("pass", ["wrote 0"]),
        ("sys.stdout.buffer.write(b'T\\xfcr\\nzwei\\n')", ["not UTF-8"]),
    ],
)
def test_a_failing_program_is_an_error_that_shows_its_stderr(code, words):
    with pytest.raises(HalfpintError) as error:
        program(python(f"print('no' + ' licence', file=sys.stderr)\n{code}")).n_best(["a", "b"], 1)
    for word in ["teacher.run", "\n  no licence", *words]:
        assert word in str(error.value)


def test_a_programs_output_as_windows_writes_it_is_the_same_and_blanks_stay_aligned():
    output = "\ufeffTu\u0308r\teins\r\nzwei\u2028drei\rvier".encode()
    teacher = program(python(f"sys.stdout.buffer.write({output})"))
    assert teacher.n_best(["a", "", "b"], 1) == [["Tür eins"], [""], ["zwei drei vier"]]


def test_a_program_that_answers_as_it_reads_cannot_deadlock_and_text_stays_text(tmp_path):
    lines = [f"$(touch {tmp_path}/pwned) {n} " + "long " * 20 + "line" for n in range(5_000)]
    assert program("cat").n_best(lines, 1) == [[line] for line in lines]
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize("closest", [False, True])
def test_a_model_gives_its_best_or_the_entry_closest_to_the_reference(folder, closest):
    path = folder / layout.copied_teacher("teacher")
    random_model(favour={"</s>": 2.5}).binarized().save(path)
    distill(folder, {"kind": "halfpint", "path": path}, beam=4, closest_to_reference=closest)
    rows, references = list(read_tsv(folder / layout.shard("teacher", 1))), dict(PARALLEL)
    lists = Translator(path).translate_n_best([line for _, line, _ in rows], beam=4)
    for (_, line, kept), own in zip(rows, lists, strict=True):
        texts = [text for text, _ in own]
        if closest and line in references:
            texts.sort(key=lambda text: -sentence_chrf(text, [references[line]]).score)
        assert kept == texts[0]
    assert any(row[2] != own[0].text for row, own in zip(rows, lists, strict=True)) == closest


def test_a_shard_that_was_promised_a_gpu_fails_without_one(folder, monkeypatch):
    monkeypatch.setenv("HALFPINT_DEVICE", "cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    random_model().save(folder / layout.trained_teacher("teacher"))
    with pytest.raises(HalfpintError, match="a GPU was asked for"):
        distill(folder, {"kind": "train"})
