"""The corpus stage: users' files become clean training pairs, a validation set and test sets."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from halfpint import layout
from halfpint.config.data import (
    HELD_OUT_TEST,
    Corpus,
    Data,
    GeneratedCorpus,
    Languages,
    ParallelFiles,
)
from halfpint.data import grammar
from halfpint.data.filters import (
    Cleaner,
    Record,
    list_drops,
    sentence_hash,
    sentence_hashes,
    unescape,
)
from halfpint.data.holdout import HoldOut
from halfpint.data.reading import read_pairs, read_text
from halfpint.data.swaps import SwapDetector
from halfpint.files import partial_path, read_lines, write_json, write_lines
from halfpint.messages import HalfpintError, say, warn


def read_tsv(path: Path, *, reverse: bool = False) -> Iterator[Record]:
    return (tuple(line.split("\t")[:: -1 if reverse else 1]) for line in read_lines(path))


def write_tsv(path: Path, records: Iterable[Record]) -> None:
    write_lines(path, map("\t".join, records))


def prepare_corpus(data: Data, folder: Path, languages: Languages | None = None) -> None:
    swaps = SwapDetector()
    expected = languages.model_dump() if languages and data.clean.language_filter else {}

    def evaluation_set(files: ParallelFiles) -> list[Record]:
        pairs = list(swaps.watch(_label(files), read_pairs(files, strict=True)))
        if not any(map(all, pairs)):
            raise HalfpintError(
                f"{_label(files)} holds no pairs. Fill it, or remove it from the config."
            )
        if data.clean.unescape_entities:
            return [tuple(map(unescape, pair)) for pair in pairs]
        return pairs

    valid = evaluation_set(data.valid) if data.valid else []
    tests = {name: evaluation_set(files) for name, files in sorted(data.test.items())}
    reserved = sentence_hashes(valid, *tests.values())
    in_pairs = list(expected.values()) if data.clean.language_filter is True else []
    cleaner = Cleaner(data.clean, reserved, in_pairs)
    pairs = cleaner.clean(
        chain.from_iterable(swaps.watch(_label(corpus), _pairs(corpus)) for corpus in data.train)
    )

    train = folder / layout.TRAIN_PAIRS
    if valid and tests:
        write_tsv(train, _at_least_one(pairs, cleaner))
    else:
        held_out = _write_holding_out(train, pairs, cleaner, sets=(not valid) + (not tests))
        reserved |= sentence_hashes(*held_out)
        valid = valid or held_out[0]
        tests = tests or {HELD_OUT_TEST: held_out[-1]}

    write_tsv(folder / layout.VALID_PAIRS, valid)
    for name, test in tests.items():
        write_lines(folder / layout.test_source(name), (source for source, _ in test))
        write_lines(folder / layout.test_reference(name), (target for _, target in test))

    monolingual = {}
    for side, path in layout.MONOLINGUAL.items():
        files = getattr(data.mono, side)
        side_cleaner = Cleaner(data.clean, reserved, [expected[side]] if expected and files else [])
        lines = ((line,) for file in files for line in read_text(file))
        write_tsv(folder / path, side_cleaner.clean(lines))
        monolingual[side] = side_cleaner.counts()

    warnings = list(swaps.warnings())
    if cleaner.dropped.total() > cleaner.read / 2:
        warnings.append(
            f"cleaning dropped most of the corpus ({list_drops(cleaner.dropped)}). "
            "Check the files' alignment and encoding, and the filters under data.clean."
        )
    report = cleaner.counts() | {
        "valid": len(valid),
        "test": {name: len(test) for name, test in tests.items()},
        "mono": monolingual,
        "generated": any(isinstance(corpus, GeneratedCorpus) for corpus in data.train),
        "warnings": warnings,
    }
    write_json(folder / layout.CLEANING, report)
    for warning in warnings:
        warn(warning)
    say(
        f"kept {report['kept']:,} of {cleaner.read:,} pairs; dropped: {list_drops(cleaner.dropped)}"
    )


def _write_holding_out(
    path: Path, pairs: Iterable[Record], cleaner: Cleaner, sets: int
) -> list[list[Record]]:
    """Which pairs to hold out is known only at the end, so this takes two passes."""
    holdout = HoldOut(sets)
    cleaned = partial_path(path.with_name("unsplit"))
    try:
        write_tsv(cleaned, holdout.watch(pairs))
        held_out = holdout.sets()
        reserved = sentence_hashes(*held_out)
        cleaner.dropped["held_out"] = sum(map(len, held_out))
        cleaner.dropped["in_valid_or_test"] -= cleaner.dropped["held_out"]  # Counted again below.

        def remaining() -> Iterator[Record]:
            for pair in read_tsv(cleaned):
                if reserved.isdisjoint(map(sentence_hash, pair)):
                    yield pair
                else:
                    cleaner.dropped["in_valid_or_test"] += 1

        write_tsv(path, _at_least_one(remaining(), cleaner))
    finally:
        cleaned.unlink(missing_ok=True)
    return held_out


def _at_least_one(pairs: Iterable[Record], cleaner: Cleaner) -> Iterator[Record]:
    yield from pairs
    if cleaner.read == cleaner.dropped.total():
        raise HalfpintError(
            f"cleaning left none of {cleaner.read:,} training pairs; "
            f"dropped: {list_drops(cleaner.dropped)}. "
            "Check data.train, or loosen the filters under data.clean."
        )


def _pairs(corpus: Corpus) -> Iterable[Record]:
    if isinstance(corpus, GeneratedCorpus):
        say(f"generating {corpus.pairs:,} pairs from the demo's grammar")
        return grammar.generate(corpus.pairs)
    return read_pairs(corpus)


def _label(corpus: Corpus) -> str:
    if isinstance(corpus, GeneratedCorpus):
        return "the generated corpus"
    return f"{corpus.source.name} / {corpus.target.name}"
