"""Join and filter a teacher's shards, into data/distilled/. Run it in a run's folder.

example:
  halfpint merge --settings '{"role": "teacher", "shards": 8, "max_ratio": 2.5, "tests": ["news"]}'
"""

import heapq
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Self

from halfpint.cli.arguments import add_settings, command_parser
from halfpint.config.section import Section
from halfpint.data.dedup import EXAMPLES_PER_REASON
from halfpint.data.filters import (
    Record,
    format_drops,
    sentence_hash,
    sentence_hashes,
)
from halfpint.data.sharding import EXAMPLE_CHARACTERS
from halfpint.data.weights import read_weight_runs
from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.pipeline.corpus_stats import CorpusStats
from halfpint.pipeline.job import Job, Stage
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.resources import BASE_BYTES, Allocation, Resources
from halfpint.pipeline.sample_run import Cost, SampleRun, measure_command
from halfpint.stages.corpus import DATA_TRIAL, reading_seconds, sample_pairs
from halfpint.teachers.filtering import DROP_REASONS, drop_reason, drop_reason_before_checks
from halfpint.teachers.journal import predates_checks
from halfpint.utils.files import read_tsv, write_json, write_tsv
from halfpint.utils.logging import info, warn

MAX_DROPPED_SHARE = 0.2  # More gives a warning.


class MergeSettings(Section):
    role: Role
    shards: int
    max_ratio: float | None
    tests: list[str]
    weighted: bool = False
    drop_copies: bool = True


@dataclass(frozen=True)
class MergeShards(Job):
    role: Role

    rule = "merge_shards"
    targets = ("distill",)
    trial = DATA_TRIAL
    identified_by = ("settings",)

    @classmethod
    def planned(cls, plan: Plan) -> list[Self]:
        return [cls(plan, role) for role in plan.config.distilled_roles]

    @property
    def output(self) -> Path:
        return layout.distilled(self.role)

    @property
    def shards(self) -> list[Path]:
        return layout.shards(self.role, self.config.distill.shards)

    @property
    def settings(self) -> MergeSettings:
        has_corpus = self.role == "teacher" or self.config.languages.both_directions
        return MergeSettings(
            role=self.role,
            shards=self.config.distill.shards,
            max_ratio=self.config.distill.max_ratio,
            tests=self.config.data.test_names,
            weighted=has_corpus and bool(self.plan.weights_file),
            drop_copies=self.config.data.clean.drop_copies,
        )

    @property
    def inputs(self) -> list[Path]:
        held_out = layout.held_out(self.config.data.test_names)
        return [*self.shards, *held_out, *self.plan.weights_file]

    @property
    def outputs(self) -> list[Path]:
        return [self.output, layout.distilled_counts(self.role)]

    def resources(self, stats: CorpusStats, allocation: Allocation) -> Resources:
        return Resources(BASE_BYTES, reading_seconds(self.plan))

    def estimate(self, sample: SampleRun) -> Cost:
        pairs = enumerate(read_tsv(layout.TRAIN_PAIRS))  # References stand in for translations.
        write_tsv(self.shards[0], ((str(number), *pair) for number, pair in pairs))
        settings = self.settings.model_copy(update={"shards": 1})
        cost = measure_command("merge", "--settings", settings, output=self.output)
        lines = sample.stats.lines_to_translate(self.role, self.config.languages.both_directions)
        return cost.scaled(lines / sample_pairs())


def merge_shards(settings: MergeSettings, folder: Path) -> None:
    """Write the usable translations as training pairs, and the counts of those dropped."""
    role = settings.role
    held_out = (read_tsv(folder / path) for path in layout.held_out(settings.tests))
    held_out_hashes = sentence_hashes(*held_out)
    # Rows are merged in the corpus's order, so the result is the same for any number of shards.
    shards = [read_tsv(folder / path) for path in layout.shards(role, settings.shards)]
    rows = heapq.merge(*shards, key=lambda row: int(row[0]))
    reason_to_drop: Callable[[str, str, float | None], str | None]
    reason_to_drop = partial(drop_reason, drop_copies=settings.drop_copies)
    numbers = range(1, settings.shards + 1)
    if predates_checks(folder / layout.shard_journal(role, number) for number in numbers):
        reason_to_drop = drop_reason_before_checks
    dropped = Counter(dict.fromkeys(DROP_REASONS, 0))
    examples: dict[str, list[list[str]]] = {}
    # A translation has its source line's weight. Monolingual lines come last, with weight 1.
    weight_runs = read_weight_runs(folder / layout.CLEANING) if settings.weighted else []
    run_ends = list(accumulate(size for size, _ in weight_runs))
    weights = [*(weight for _, weight in weight_runs), 1]
    kept_by_run = [0] * len(weights)

    def usable_pairs() -> Iterator[Record]:
        for number, source, translation in rows:
            if reason := reason_to_drop(source, translation, settings.max_ratio):
                dropped[reason] += 1
                if len(shown := examples.setdefault(reason, [])) < EXAMPLES_PER_REASON:
                    shown.append([source[:EXAMPLE_CHARACTERS], translation[:EXAMPLE_CHARACTERS]])
            elif sentence_hash(translation) in held_out_hashes:
                dropped["in_valid_or_test"] += 1
            else:
                kept_by_run[bisect(run_ends, int(number))] += 1
                yield (source, translation) if role == "teacher" else (translation, source)

    write_tsv(folder / layout.distilled(role), usable_pairs())
    kept, warnings = sum(kept_by_run), []
    read = kept + dropped.total()
    if dropped.total() > MAX_DROPPED_SHARE * read:
        warnings.append(
            f"{role}: only {kept:,} of {read:,} translations were usable; dropped: "
            f"{format_drops(dropped)}. Read its output in {layout.shard_journal(role, 1)}."
        )
        warn(warnings[0])
    counts = {"read": read, "kept": kept, "dropped": dropped, "warnings": warnings}
    counts["examples"] = examples
    if settings.weighted:
        counts["weights"] = list(zip(kept_by_run, weights, strict=True))
    write_json(folder / layout.distilled_counts(role), counts)
    info(f"kept {kept:,} of {read:,} translations; dropped: {format_drops(dropped)}")


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    add_settings(parser, MergeSettings)
    merge_shards(parser.parse_args(argv).settings, Path())


STAGE = Stage([MergeShards], revision=1)
