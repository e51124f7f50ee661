"""The corpus stage: users' files become clean training pairs, a validation set and test sets."""

from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from halfpint.config.corpora import GeneratedCorpus
from halfpint.config.data import HELD_OUT_TEST, Data, Languages
from halfpint.data.blocks import write_blocks
from halfpint.data.dedup import Sieve
from halfpint.data.filtering import screen
from halfpint.data.filters import format_drops, sentence_hashes
from halfpint.data.sharding import NOTES, STREAMS, Intake, Notes, Stream, dealt_records
from halfpint.formats import layout
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import (
    atomic_folder,
    read_json,
    scratch_folder,
    write_json,
    write_lines,
    write_tsv,
)
from halfpint.utils.logging import info, warn


def prepare_corpus(data: Data, folder: Path, languages: Languages | None = None) -> None:
    """All of it in one job."""
    intake = Intake(data, languages)
    with scratch_folder(folder / layout.SHARDS) as place:
        screen(intake.records, data, languages, place)
        _publish(data, [place], intake.notes(), folder)


def clean_shard(data: Data, shard: int, folder: Path, languages: Languages | None) -> None:
    with atomic_folder(folder / layout.filtered_shard(shard)) as place:
        screen(partial(dealt_records, folder, shard=shard), data, languages, place)


def join_shards(data: Data, shards: int, folder: Path) -> None:
    places = [folder / layout.filtered_shard(shard) for shard in range(1, shards + 1)]
    _publish(data, places, read_json(folder / layout.RAW_SHARDS / NOTES), folder)


def _publish(data: Data, shards: list[Path], notes: Notes, folder: Path) -> None:
    valid, tests, warnings = notes["valid"], notes["tests"], notes["warnings"]

    def sifted(stream: Stream) -> Sieve:
        sieve = Sieve(shards, stream)
        sieve.drop_reserved(sentence_hashes(valid, *tests.values()))
        if data.clean.deduplicate:
            sieve.drop_duplicates()
        return sieve

    pairs = sifted("train")
    if not (valid and tests):
        held_out = pairs.hold_out(sets=(not valid) + (not tests))
        valid, tests = valid or held_out[0], tests or {HELD_OUT_TEST: held_out[-1]}
    report: dict[str, Any] = pairs.counts()
    read, kept, drops = report["read"], report["kept"], format_drops(pairs.dropped())
    if not kept:
        raise HalfpintError(
            f"cleaning left none of {read:,} training pairs; dropped: {drops}. "
            "Check data.train, or loosen the filters under data.clean."
        )
    if kept + report["dropped"].get("held_out", 0) < read / 2:
        warnings.append(
            f"cleaning dropped most of the corpus ({drops}). "
            "Check the files' alignment and encoding, and the filters under data.clean."
        )

    offsets = write_blocks(folder / layout.TRAIN_PAIRS, pairs.lines(pairs.kept))
    write_tsv(folder / layout.VALID_PAIRS, valid)
    for name, test in tests.items():
        write_lines(folder / layout.test_source(name), (source for source, _ in test))
        write_lines(folder / layout.test_reference(name), (target for _, target in test))
    report |= {
        "valid": len(valid),
        "test": {name: len(test) for name, test in tests.items()},
        "mono": {side: _write_monolingual(sifted(side), folder, side) for side in STREAMS[1:]},
        "generated": any(isinstance(corpus, GeneratedCorpus) for corpus in data.train),
        "examples": pairs.examples(),
        "warnings": warnings,
    }
    if data.weights:
        by_corpus = np.split(pairs.kept, list(accumulate(notes["corpus_sizes"]))[:-1])
        report["weights"] = list(
            zip((int(own.sum()) for own in by_corpus), data.weights, strict=True)
        )
    if len(shards) > 1:
        report["block_offsets"] = offsets
    write_json(folder / layout.CLEANING, report)
    for warning in warnings:
        warn(warning)
    info(f"kept {kept:,} of {read:,} pairs; dropped: {drops}")


def _write_monolingual(lines: Sieve, folder: Path, side: Stream) -> dict[str, object]:
    write_blocks(folder / layout.MONOLINGUAL[side], lines.lines(lines.kept))
    return lines.counts()
