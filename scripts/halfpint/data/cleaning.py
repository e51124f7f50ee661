"""Turn users' corpora into clean training pairs, a validation set and test sets."""

from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from halfpint.config.corpora import GeneratedCorpus
from halfpint.config.data import HELD_OUT_TEST, Data, Languages
from halfpint.data.block_gzip import write_blocks
from halfpint.data.corpora import STREAMS, CorpusMetadata, CorpusReader, Stream
from halfpint.data.dedup import RecordIndex
from halfpint.data.filters import Record, format_drops, sentence_hashes
from halfpint.data.sharding import METADATA_FILE, read_raw_shard, write_filtered_shard
from halfpint.formats import layout
from halfpint.utils import files
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info, warn


def prepare_corpus(data: Data, folder: Path, languages: Languages | None = None) -> None:
    """Read, filter and deduplicate the corpus in one job, and write it into the run's `folder`."""
    reader = CorpusReader(data, languages)
    with files.scratch_folder(folder / layout.SHARDS) as shard:
        write_filtered_shard(reader.records, data, languages, shard)
        _write_corpus(data, [shard], reader.metadata(), folder)


def clean_shard(data: Data, shard: int, folder: Path, languages: Languages | None) -> None:
    """Filter one of the shards that `split_corpus` wrote."""
    with files.atomic_folder(folder / layout.filtered_shard(shard)) as output:
        write_filtered_shard(partial(read_raw_shard, folder, shard), data, languages, output)


def join_shards(data: Data, shards: int, folder: Path) -> None:
    """Deduplicate the filtered shards, and write the same corpus as `prepare_corpus` would."""
    paths = [folder / layout.filtered_shard(shard) for shard in range(1, shards + 1)]
    _write_corpus(data, paths, files.read_json(folder / layout.RAW_SHARDS / METADATA_FILE), folder)


def _write_corpus(data: Data, shards: list[Path], metadata: CorpusMetadata, folder: Path) -> None:
    """Deduplicate, hold out any missing evaluation set, and write all sets and cleaning.json."""
    valid, tests, warnings = metadata["valid"], metadata["tests"], metadata["warnings"]

    def deduplicate(stream: Stream) -> RecordIndex:
        index = RecordIndex(shards, stream)
        index.drop_overlap(sentence_hashes(valid, *tests.values()))
        if data.clean.deduplicate:
            index.drop_duplicates()
        return index

    # The parallel corpus is the main text, and without one the monolingual source is.
    main_stream: Stream = "train" if data.train else "source"
    main = deduplicate(main_stream)
    if not (valid and tests):
        held_out = main.hold_out(set_count=(not valid) + (not tests))
        valid, tests = valid or held_out[0], tests or {HELD_OUT_TEST: held_out[-1]}
    outcome = _check_outcome(main.counts(), data, warnings)

    counts, offsets, paths = {}, {}, {"train": layout.TRAIN_PAIRS} | layout.MONOLINGUAL
    for stream in STREAMS:
        index = main if stream == main_stream else deduplicate(stream)
        offsets[stream] = write_blocks(folder / paths[stream], index.lines(index.kept))
        counts[stream] = index.counts()
    _write_evaluation_sets(valid, tests, folder)
    report = counts.pop("train") | {
        "valid": len(valid),
        "test": {name: len(test) for name, test in tests.items()},
        "mono": counts,
        "generated": any(isinstance(corpus, GeneratedCorpus) for corpus in data.train),
        "examples": main.dropped_examples(),
        "warnings": warnings,
    }
    if data.weights:
        masks = np.split(main.kept, list(accumulate(metadata["corpus_sizes"]))[:-1])
        sizes = [int(mask.sum()) for mask in masks]
        report["weights"] = list(zip(sizes, data.weights, strict=True))
    if len(shards) > 1:
        report["block_offsets"] = offsets["train"]
    files.write_json(folder / layout.CLEANING, report)
    for warning in warnings:
        warn(warning)
    info(outcome)


def _check_outcome(counts: dict[str, Any], data: Data, warnings: list[str]) -> str:
    """Describe what cleaning kept of the main text. Warn if that is little, and raise if none."""
    read_count, kept_count, drops = counts["read"], counts["kept"], format_drops(counts["dropped"])
    unit, key = ("pairs", "data.train") if data.train else ("lines", "data.mono.source")
    if not kept_count:
        raise HalfpintError(
            f"cleaning left none of {read_count:,} training {unit}; dropped: {drops}. "
            f"Check {key}, or loosen the filters under data.clean."
        )
    if kept_count + counts["dropped"].get("held_out", 0) < read_count / 2:
        warnings.append(
            f"cleaning dropped most of the corpus ({drops}). "
            "Check the files' alignment and encoding, and the filters under data.clean."
        )
    return f"kept {kept_count:,} of {read_count:,} {unit}; dropped: {drops}"


def _write_evaluation_sets(
    valid: list[Record], tests: dict[str, list[Record]], folder: Path
) -> None:
    """Write the validation and test sets. One that was held out of source text has one side."""
    has_references = len(valid[0]) == 2
    files.write_tsv(
        folder / (layout.VALID_PAIRS if has_references else layout.VALID_SOURCES), valid
    )
    for name, test in tests.items():
        paths = layout.test_source(name), layout.test_reference(name)
        for path, lines in zip(paths, zip(*test, strict=True), strict=False):
            files.write_lines(folder / path, lines)
