"""Translate one shard of the corpus with a teacher. Run it in a run's folder.

example:
  halfpint distill --settings '{"shard": 1, "shards": 8, "beam": 4}' \\
      --teacher '{"languages": {"source": "en", "target": "de"}, "teacher": {"kind": "train"}}' \\
      --checkpoint checkpoints/trial.jsonl --output trial.tsv
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from halfpint.cli.arguments import add_settings, command_parser, positive
from halfpint.config.section import Section
from halfpint.config.teachers import TeacherSettings
from halfpint.data.filters import Record, sentence_hash
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun
from halfpint.stages.corpus import sample_pairs
from halfpint.stages.teacher import DECODING_THREADS, TeacherJob, profile_teacher
from halfpint.teachers.base import Card, Teacher
from halfpint.teachers.journal import Journal
from halfpint.teachers.kinds import teacher_kind
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import read_json, read_lines, read_tsv, size_of, sorted_json, write_tsv
from halfpint.utils.iterables import batched
from halfpint.utils.locks import exclusive_write_lock
from halfpint.utils.logging import info
from halfpint.utils.preemption import Preemption, preempted_error, stopping_on_sigterm
from halfpint.utils.progress import ProgressMeter
from halfpint.utils.timing import seconds_of

DISK_RATIO = 2.5  # A shard and its plain-text journal, against the gzipped corpus.


class ShardSettings(Section):
    revision: int = 0
    shard: int = 1
    shards: int = 1
    beam: int = 1
    closest_to_reference: bool = False
    both_directions: bool = False  # Back-translation then takes the parallel corpus too.


@dataclass(frozen=True)
class TranslateShard(TeacherJob):
    shard: int

    rule = "translate_shard"
    threads, uses_gpu = DECODING_THREADS, True
    identified_by = ("settings",)
    is_temporary = is_costly = True

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        shards = range(1, plan.config.distill.shards + 1)
        return [cls(plan, role, shard) for role in plan.config.distilled_roles for shard in shards]

    @property
    def output(self) -> Path:
        return layout.shard(self.role, self.shard)

    @property
    def checkpoint(self) -> Path:
        return layout.shard_journal(self.role, self.shard)

    @property
    def sources(self) -> list[Path]:
        return layout.to_translate(self.role, both_directions=self.settings.both_directions)

    @property
    def settings(self) -> ShardSettings:
        distill = self.config.distill
        both_directions = self.role != "teacher" and self.config.languages.both_directions
        return ShardSettings(
            revision=STAGE.revision,
            shard=self.shard,
            shards=distill.shards,
            beam=self.config.beam(self.role),
            closest_to_reference=(self.role == "teacher" or both_directions)
            and distill.closest_to_reference,
            both_directions=both_directions,
        )

    @property
    def inputs(self) -> list[Path]:
        return [*self.teacher_files, *self.sources]

    @property
    def checks(self) -> list[Path]:
        return [layout.teacher_check(self.role)] if self.kind.config.check else []

    @property
    def kept_files(self) -> list[Path]:
        return [self.checkpoint]

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.role}.{self.shard}"

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        lines = (
            stats.lines_to_translate(self.role, self.settings.both_directions)
            / self.config.distill.shards
        )
        return self.decoding_resources(lines, stats, allocation)

    def estimate(self, sample: SampleRun) -> Cost:
        profile, shards = profile_teacher(sample, self.role), self.config.distill.shards
        lines = sample.stats.lines_to_translate(self.role, self.settings.both_directions)
        factor = lines / sample_pairs()
        # Every shard reads the whole corpus, to find its lines.
        reading_seconds = seconds_of(lambda: list(read_lines(layout.TRAIN_PAIRS))) * factor
        decoding_seconds = profile.speed.seconds_for(lines / shards, self.kind.chunk_lines)
        return Cost(
            profile.startup_seconds + reading_seconds + decoding_seconds,
            profile.memory_mb,
            DISK_RATIO * size_of(layout.TRAIN_PAIRS) * factor / shards,
        )


class SourceLine(NamedTuple):
    number: int  # In the whole corpus.
    text: str
    reference: str | None  # Set only if the hypothesis closest to it is wanted.


def translate_shard(
    teacher: TeacherSettings,
    settings: ShardSettings,
    *,
    folder: Path,
    checkpoint: Path,
    output: Path,
    threads: int,
) -> None:
    """Write a row of line number, source and translation for each of the shard's lines."""
    kind, role = teacher_kind(teacher), teacher.role
    card = Card.load(folder, role).model_dump(exclude_defaults=True)

    @cache
    def load_teacher() -> Teacher:  # A job that only replays its journal never does.
        check = folder / layout.teacher_check(role)
        if kind.config.check and check.exists() and (error := read_json(check).get("error")):
            raise HalfpintError(error)
        return kind.load(folder, threads, gpu=True)

    def translate(chunk: list[SourceLine]) -> list[str]:
        n_best_lists = load_teacher().n_best([line.text for line in chunk], settings.beam)
        return list(map(_closest_hypothesis, n_best_lists, (line.reference for line in chunk)))

    done = 0

    def rows(journal: Journal, preemption: Preemption) -> Iterator[Record]:
        nonlocal done
        stats = CorpusStats.of_counts(read_json(folder / layout.CLEANING))
        lines = stats.lines_to_translate(role, settings.both_directions)
        meter = ProgressMeter("line", lines // settings.shards)
        for chunk in batched(_shard_lines(role, settings, folder), kind.chunk_lines):
            if preemption.should_stop and done > journal.replayed_lines:
                preemption.requeue()
                raise preempted_error(f"line {done:,}")
            request = [[card, settings.beam, settings.revision], [line[1:] for line in chunk]]
            key = hashlib.sha256(sorted_json(request).encode()).hexdigest()
            translations = journal.translations(key, partial(translate, chunk))
            for line, translation in zip(chunk, translations, strict=True):
                yield str(line.number), line.text, translation
            done, replayed = done + len(chunk), journal.replayed_lines
            if done > replayed:
                meter.advance(len(chunk), done).write(checkpoint)
            resumed = f" ({replayed:,} from the checkpoint)" if replayed else ""
            info(f"shard {settings.shard} of {settings.shards}: {done:,} lines translated{resumed}")

    # Each finished chunk is saved already, and the next may take minutes, so SIGTERM ends it.
    with (
        exclusive_write_lock(checkpoint),
        stopping_on_sigterm(lambda: preempted_error(f"line {done:,}")),
    ):
        write_tsv(output, rows(Journal(checkpoint), Preemption()))


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, ShardSettings)
    add_settings(parser, TeacherSettings, "--teacher")
    parser.add_argument("--checkpoint", type=Path, required=True, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--threads", type=positive, default=1, metavar="N")
    translate_shard(folder=Path(), **vars(parser.parse_args(argv)))


def _shard_lines(role: Role, settings: ShardSettings, folder: Path) -> Iterator[SourceLine]:
    """Yield the shard's lines, except monolingual ones that the parallel corpus also has.

    A line's hash picks its shard, so such duplicates always meet in one job.
    """
    parallel_hashes: set[int] = set()
    paths = layout.to_translate(role, both_directions=settings.both_directions)
    records = chain.from_iterable(
        read_tsv(folder / path, reverse=role != "teacher") for path in paths
    )
    for number, (text, *reference) in enumerate(records):
        text_hash = sentence_hash(text)
        if text_hash % settings.shards != settings.shard - 1:
            continue
        if reference:
            parallel_hashes.add(text_hash)
            yield SourceLine(number, text, reference[0] if settings.closest_to_reference else None)
        elif text_hash not in parallel_hashes:
            yield SourceLine(number, text, None)


def _closest_hypothesis(n_best: list[str], reference: str | None) -> str:
    """Return the hypothesis with the highest chrF, or with no reference the teacher's best."""
    if reference is None or len(n_best) == 1:
        return n_best[0]
    from sacrebleu.metrics.chrf import CHRF

    chrf = CHRF(references=[[reference]])
    return max(n_best, key=lambda hypothesis: chrf.corpus_score([hypothesis], None).score)


STAGE = Stage([TranslateShard], revision=1)
