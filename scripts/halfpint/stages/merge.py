"""Joining a teacher's shards into pairs, without the translations that went wrong."""

import heapq
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from halfpint.config.stages import MergeSettings
from halfpint.data.filters import (
    Record,
    format_drops,
    length_ratio,
    sentence_hash,
    sentence_hashes,
    word_count,
)
from halfpint.data.weights import read_weight_runs
from halfpint.formats import layout
from halfpint.utils.files import read_tsv, write_json, write_tsv
from halfpint.utils.logging import info, warn

REASONS = ("empty", "looping", "max_ratio", "in_valid_or_test")
WORRYING_SHARE = 0.2

# Six or more characters, three times running. A shorter loop shows as a multiple of itself.
_LOOP = re.compile(r"(.{6,80}?)\1\1")


def merge_shards(settings: MergeSettings, folder: Path) -> None:
    role = settings.role
    reserved = sentence_hashes(
        *(read_tsv(folder / path) for path in layout.held_out(settings.tests))
    )
    # In the corpus's order, so that the number of shards does not show in the result.
    shards = [read_tsv(folder / path) for path in layout.shards(role, settings.shards)]
    rows = heapq.merge(*shards, key=lambda row: int(row[0]))
    counts = Counter(dict.fromkeys(REASONS, 0))
    # A translation has its line's weight. Monolingual lines come last, at 1.
    runs = [*(read_weight_runs(folder / layout.CLEANING) if settings.weighted else []), (0, 1)]
    ends, kept_by_run = list(accumulate(size for size, _ in runs[:-1])), [0] * len(runs)

    def sound_pairs() -> Iterator[Record]:
        for number, line, translation in rows:
            reason = fault(line, translation, settings.max_ratio)
            if not reason and sentence_hash(translation) in reserved:
                reason = "in_valid_or_test"
            counts[reason or "kept"] += 1
            if not reason:
                kept_by_run[bisect(ends, int(number))] += 1
                yield (line, translation) if role == "teacher" else (translation, line)

    write_tsv(folder / layout.distilled(role), sound_pairs())
    read, kept = counts.total(), counts.pop("kept", 0)
    warnings = []
    if counts.total() > WORRYING_SHARE * read:
        warnings.append(
            f"{role}: only {kept:,} of {read:,} translations were usable. "
            f"Read its output in {layout.shard_journal(role, 1)}."
        )
        warn(warnings[0])
    report = {"read": read, "kept": kept, "dropped": counts, "warnings": warnings}
    if settings.weighted:
        report["weights"] = [(kept, own) for kept, (_, own) in zip(kept_by_run, runs, strict=True)]
    write_json(folder / layout.distilled_counts(role), report)
    info(f"kept {kept:,} of {read:,} translations; dropped: {format_drops(counts)}")


def fault(line: str, translation: str, max_ratio: float | None) -> str | None:
    if not translation:
        return "empty"
    if _LOOP.search(f"{translation} ") and not _LOOP.search(f"{line} "):
        return "looping"
    if max_ratio and length_ratio([word_count(line), word_count(translation)]) > max_ratio:
        return "max_ratio"
    return None
