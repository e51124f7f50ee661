"""Read the corpora that a config names, as streams of pairs and of monolingual lines."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, TypedDict, get_args

from halfpint.config.corpora import (
    BilingualFile,
    Corpus,
    EvaluationSet,
    GeneratedCorpus,
    MonolingualText,
)
from halfpint.config.data import Data, Languages
from halfpint.data import grammar
from halfpint.data.filters import Record, unescape
from halfpint.data.plain_text import open_text, read_normalized, read_parallel
from halfpint.data.pretokenized import warn_if_tokenized
from halfpint.data.readers import ReadContext
from halfpint.data.swap_detection import SwapDetector
from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import info

Stream = Literal["train", "source", "target"]  # The pairs, and each side's monolingual lines.
STREAMS: tuple[Stream, ...] = get_args(Stream)
MAX_RECORDS = 500_000_000


class CorpusMetadata(TypedDict):
    """`CorpusMetadata` is what the job that reads the files passes on to the one that joins."""

    valid: list[Record]
    tests: dict[str, list[Record]]
    corpus_sizes: list[int]
    warnings: list[str]


class CorpusReader:
    """A `CorpusReader` loads the validation and test sets, and streams the training data."""

    def __init__(self, data: Data, languages: Languages | None) -> None:
        self._data, self._languages = data, languages
        self._detector = SwapDetector(languages)
        self._warnings: list[str] = []
        self._valid = self._load_evaluation_set(data.valid) if data.valid else []
        self._tests = {key: self._load_evaluation_set(data.test[key]) for key in sorted(data.test)}
        self._sizes: list[int] = []

    def records(self, stream: Stream) -> Iterator[Record]:
        """Yield a stream's unfiltered records, and raise if there are over MAX_RECORDS."""
        records = self._training_pairs() if stream == "train" else self._monolingual_lines(stream)
        yield from islice(records, MAX_RECORDS)
        if next(records, None):
            key = "data.train" if stream == "train" else f"data.mono.{stream}"
            raise HalfpintError(f"{key} has over {MAX_RECORDS:,} lines. Give a part of it.")

    def metadata(self) -> CorpusMetadata:
        """Return the metadata, which is complete only after the streams have been read."""
        warnings = [*self._warnings, *self._detector.warnings()]
        return CorpusMetadata(
            valid=self._valid, tests=self._tests, corpus_sizes=self._sizes, warnings=warnings
        )

    def _monolingual_lines(self, side: Stream) -> Iterator[Record]:
        for text in getattr(self._data.mono, side):
            lines = read_monolingual(text, side, self._languages, self._warnings)
            yield from warn_if_tokenized(text.name, ((line,) for line in lines), self._warnings)

    def _observe(self, name: str, pairs: Iterator[Record]) -> Iterator[Record]:
        return warn_if_tokenized(name, self._detector.observe(name, pairs), self._warnings)

    def _training_pairs(self) -> Iterator[Record]:
        for corpus in self._data.train:
            self._sizes.append(0)
            pairs = read_pairs(corpus, self._languages, self._warnings)
            for pair in self._observe(corpus.name, pairs):
                self._sizes[-1] += 1
                yield pair

    def _load_evaluation_set(self, corpus: EvaluationSet) -> list[Record]:
        unchecked = read_pairs(corpus, self._languages, self._warnings, strict=True)
        pairs = list(self._observe(corpus.name, unchecked))
        if isinstance(corpus, BilingualFile):  # It has no line numbers to preserve.
            pairs = [pair for pair in pairs if all(pair)]
        if not any(source and target for source, target in pairs):
            raise HalfpintError(
                f"{corpus.name} holds no pairs. Fill it, or remove it from the config."
            )
        if self._data.clean.unescape_entities:
            return [tuple(map(unescape, pair)) for pair in pairs]
        return pairs


def read_pairs(
    corpus: Corpus | EvaluationSet,
    languages: Languages | None,
    warnings: list[str],
    *,
    strict: bool = False,
    selected_columns: list[str] | None = None,
) -> Iterator[Record]:
    """Return the normalized pairs of any kind of corpus. `ReadContext` explains the arguments."""
    if isinstance(corpus, GeneratedCorpus):
        info(f"generating {corpus.pairs:,} pairs from the demo's grammar")
        return grammar.generate(corpus.pairs)
    if not isinstance(corpus, BilingualFile):
        files = open_text(corpus.source), open_text(corpus.target)
        from halfpint.data.readers.cells import refuse_metadata

        pairs = read_parallel(*files, warnings, strict=strict)
        return refuse_metadata(pairs, " and ".join(map(str, files)), "Give two files of text")
    if not languages:
        raise HalfpintError(f"{corpus.name} may hold any languages. Give `languages`.")
    from halfpint.data import bilingual  # Its libraries would slow every job's start.

    codes = languages.source, languages.target
    columns = [] if selected_columns is None else selected_columns
    return bilingual.read_bilingual(ReadContext(corpus, codes, strict, warnings, columns))


def read_monolingual(
    text: MonolingualText, side: Stream, languages: Languages | None, warnings: list[str]
) -> Iterator[str]:
    """Return the normalized lines of a plain-text file, or those of one side of a bilingual one."""
    if isinstance(text, BilingualFile):
        return (pair[side == "target"] for pair in read_pairs(text, languages, warnings))
    return read_normalized(open_text(text))


def expected_languages(data: Data, languages: Languages | None, stream: Stream) -> list[str]:
    """Return the language that the language filter expects on each side, or [] if it is off."""
    if not (languages and data.clean.language_filter):
        return []
    if stream == "train":
        return [languages.source, languages.target] if data.clean.language_filter is True else []
    return [getattr(languages, stream)] if getattr(data.mono, stream) else []
