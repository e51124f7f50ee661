"""One job's share of the translating. A row is a line's number, its text and its translation."""

import hashlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from sacrebleu.metrics.chrf import CHRF

from halfpint.config.stages import ShardSettings
from halfpint.config.teachers import TeacherSettings
from halfpint.data.filters import Record, sentence_hash
from halfpint.formats import layout
from halfpint.teachers import Card, Teacher
from halfpint.teachers.journal import Journal
from halfpint.teachers.kinds import open_teacher
from halfpint.utils.files import read_json, read_tsv, sorted_json, write_tsv
from halfpint.utils.locks import exclusive_write_lock
from halfpint.utils.logging import info
from halfpint.utils.preemption import Preemption, preempted_error, preemptible
from halfpint.utils.progress import ProgressMeter


class Line(NamedTuple):
    number: int
    text: str
    reference: str | None  # Only if the translation is to be chosen by it.


def translate_shard(
    teacher_settings: TeacherSettings,
    settings: ShardSettings,
    *,
    folder: Path,
    checkpoint: Path,
    output: Path,
    threads: int,
) -> None:
    role = teacher_settings.role
    teacher = open_teacher(teacher_settings, folder, threads, gpu=True)
    card = Card.load(folder, role).model_dump(exclude_defaults=True)
    identity = [card, settings.beam, settings.revision]
    lines = _lines(role, settings, folder)

    def rows(journal: Journal, pause: Preemption) -> Iterator[Record]:
        done, pace = 0, ProgressMeter("line", _expected_lines(role, folder) // settings.shards)
        while chunk := list(islice(lines, teacher.chunk_lines)):
            if pause.due and done > journal.replayed:
                pause.requeue()
                raise preempted_error(f"line {done:,}")
            asked = [(line.text, line.reference) for line in chunk]
            key = hashlib.sha256(sorted_json([identity, asked]).encode()).hexdigest()
            found = journal.translations(key, partial(_translate, teacher, chunk, settings.beam))
            for line, translation in zip(chunk, found, strict=True):
                yield str(line.number), line.text, translation
            done += len(chunk)
            if done > journal.replayed:
                pace.advance(len(chunk), done).write(checkpoint)
            resumed = f" ({journal.replayed:,} from the checkpoint)" if journal.replayed else ""
            info(f"shard {settings.shard} of {settings.shards}: {done:,} lines translated{resumed}")

    with exclusive_write_lock(checkpoint), checkpoint.open("a+b") as file, preemptible() as pause:
        write_tsv(output, rows(Journal(file), pause))


def _expected_lines(role: layout.Role, folder: Path) -> int:
    counts = read_json(folder / layout.CLEANING)
    source, target = (counts["mono"][side]["kept"] for side in ("source", "target"))
    return int(counts["kept"] + source if role == "teacher" else target)


def _lines(role: layout.Role, settings: ShardSettings, folder: Path) -> Iterator[Line]:
    """A line's hash picks its shard, so each job can tell by itself which lines it has seen."""
    parallel: set[int] = set()
    records = chain.from_iterable(read_tsv(folder / path) for path in layout.TO_TRANSLATE[role])
    for number, (text, *reference) in enumerate(records):
        digest = sentence_hash(text)
        if digest % settings.shards != settings.shard - 1:
            continue
        if reference:
            parallel.add(digest)
            yield Line(number, text, reference[0] if settings.closest_to_reference else None)
        elif digest not in parallel:
            yield Line(number, text, None)


def _translate(teacher: Teacher, lines: list[Line], beam: int) -> list[str]:
    lists = teacher.n_best([line.text for line in lines], beam)
    return [_closest(own, line.reference) for line, own in zip(lines, lists, strict=True)]


def _closest(candidates: list[str], reference: str | None) -> str:
    if reference is None or len(candidates) == 1:
        return candidates[0]
    chrf = CHRF(references=[[reference]])
    return max(candidates, key=lambda text: chrf.corpus_score([text], None).score)
