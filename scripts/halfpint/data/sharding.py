"""Users' files as three streams of records, and the dealing of those to shards."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import Literal, TypedDict, get_args

from halfpint.config.corpora import BilingualFile, Corpus, EvaluationSet, GeneratedCorpus
from halfpint.config.data import Data, Languages
from halfpint.data import grammar
from halfpint.data.filters import Record, unescape
from halfpint.data.readers import Reading
from halfpint.data.reading import open_text, read_aligned, read_text
from halfpint.data.swaps import SwapDetector
from halfpint.formats import layout
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_folder, write_json
from halfpint.utils.logging import info

Stream = Literal["train", "source", "target"]  # The pairs, and each side's monolingual lines.
STREAMS: tuple[Stream, ...] = get_args(Stream)
HAND = 1_000  # Shards take turns, and get this many records each time.
MAX_RECORDS = 500_000_000
NOTES = "notes.json"


class Notes(TypedDict):
    """What only the reader of the files knows."""

    valid: list[Record]
    tests: dict[str, list[Record]]
    corpus_sizes: list[int]
    warnings: list[str]


class Intake:
    def __init__(self, data: Data, languages: Languages | None) -> None:
        self._data, self._languages = data, languages
        self._swaps, self._warnings = SwapDetector(languages), list[str]()
        self._valid = self._evaluation_set(data.valid) if data.valid else []
        self._tests = {name: self._evaluation_set(own) for name, own in sorted(data.test.items())}
        self._sizes: list[int] = []

    def records(self, stream: Stream) -> Iterator[Record]:
        files = [] if stream == "train" else getattr(self._data.mono, stream)
        lines = ((line,) for file in files for line in read_text(open_text(file)))
        records = self._pairs() if stream == "train" else lines
        yield from islice(records, MAX_RECORDS)
        if next(records, None):
            key = "data.train" if stream == "train" else f"data.mono.{stream}"
            raise HalfpintError(f"{key} has over {MAX_RECORDS:,} lines. Give a part of it.")

    def notes(self) -> Notes:
        """Once the streams have been read."""
        warnings = [*self._warnings, *self._swaps.warnings()]
        return Notes(
            valid=self._valid, tests=self._tests, corpus_sizes=self._sizes, warnings=warnings
        )

    def _pairs(self) -> Iterator[Record]:
        for corpus in self._data.train:
            size = 0
            for pair in self._read(corpus, strict=False):
                size += 1
                yield pair
            self._sizes.append(size)

    def _read(self, corpus: Corpus | EvaluationSet, *, strict: bool) -> Iterator[Record]:
        pairs = read_pairs(corpus, self._languages, self._warnings, strict=strict)
        return self._swaps.watch(corpus.name, pairs)

    def _evaluation_set(self, files: EvaluationSet) -> list[Record]:
        pairs = list(self._read(files, strict=True))
        if isinstance(files, BilingualFile):  # It has no line numbers to keep.
            pairs = list(filter(all, pairs))
        if not any(map(all, pairs)):
            raise HalfpintError(
                f"{files.name} holds no pairs. Fill it, or remove it from the config."
            )
        if self._data.clean.unescape_entities:
            return [tuple(map(unescape, pair)) for pair in pairs]
        return pairs


def split_corpus(data: Data, shards: int, folder: Path, languages: Languages | None = None) -> None:
    intake = Intake(data, languages)
    with atomic_folder(folder / layout.RAW_SHARDS) as place:
        for stream in STREAMS:
            paths = [place / f"{stream}.{shard}" for shard in range(1, shards + 1)]
            with ExitStack() as stack:
                files = [stack.enter_context(path.open("wb")) for path in paths]
                for hand, file in zip(in_hands(intake.records(stream)), cycle(files)):
                    lines = "\n".join(map("\t".join, hand))
                    file.write(f"{lines}\n".encode(errors="surrogatepass"))
        write_json(place / NOTES, notes := intake.notes())
    info(f"dealt {sum(notes['corpus_sizes']):,} pairs to {shards} shards")


def dealt_records(folder: Path, stream: Stream, shard: int) -> Iterator[Record]:
    path = folder / layout.RAW_SHARDS / f"{stream}.{shard}"
    with path.open(encoding="utf-8", errors="surrogatepass", newline="\n") as lines:
        for line in lines:
            yield tuple(line[:-1].split("\t"))


def in_hands(records: Iterator[Record]) -> Iterator[list[Record]]:
    return iter(lambda: list(islice(records, HAND)), [])


def read_pairs(
    corpus: Corpus | EvaluationSet,
    languages: Languages | None,
    warnings: list[str],
    *,
    strict: bool = False,
) -> Iterable[Record]:
    if isinstance(corpus, GeneratedCorpus):
        info(f"generating {corpus.pairs:,} pairs from the demo's grammar")
        return grammar.generate(corpus.pairs)
    if not isinstance(corpus, BilingualFile):
        return read_aligned(open_text(corpus.source), open_text(corpus.target), strict=strict)
    if not languages:
        raise HalfpintError(f"{corpus.name} may hold any languages. Give `languages`.")
    from halfpint.data.bilingual import (
        read_bilingual,  # Its libraries would slow every job's start.
    )

    return read_bilingual(Reading(corpus, (languages.source, languages.target), strict, warnings))
