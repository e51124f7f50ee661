"""Read a test set and ready translations of it, for scoring outside a run.

Plain text is scored exactly as it is, so that the scores equal those of sacreBLEU's command.
"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from halfpint.config.corpora import BilingualFile, TextFile
from halfpint.config.data import Languages
from halfpint.data import keyed_text
from halfpint.data.corpora import read_pairs
from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import check_is_plain_text, open_text
from halfpint.data.readers.cells import refuse_metadata
from halfpint.utils.errors import HalfpintError

MAX_LINES = 1_000_000


class TestSet(NamedTuple):
    origin: InputFile  # The file of the sources.
    sources: list[str]
    references: list[str]
    keys: Sequence[str] = ()  # Those of its lines, if its files are keyed.


def read_parallel_set(source: TextFile, reference: TextFile, warnings: list[str]) -> TestSet:
    first, second = open_text(source), open_text(reference)
    if keyed_text.is_keyed(first) and keyed_text.is_keyed(second):
        pairs_by_key = keyed_text.pair_by_key(first, second, warnings)
        return _from_pairs(first, list(pairs_by_key.values()))._replace(keys=list(pairs_by_key))
    sources, references = _lines(first), _lines(second)
    count = max(map(_count_to_last_text, (sources, references)))
    for file, lines in ((first, sources), (second, references)):
        if len(lines) < count:
            raise _unequal(file, len(lines), second if file is first else first, count)
    pairs = zip(sources[:count], references[:count], strict=True)
    return _from_pairs(
        first, list(refuse_metadata(pairs, f"{first} and {second}", "Give two files of text"))
    )


def read_bilingual_set(
    settings: BilingualFile, languages: Languages, warnings: list[str]
) -> TestSet:
    pairs = islice(
        filter(all, read_pairs(settings, languages, warnings, strict=True)), MAX_LINES + 1
    )
    return _from_pairs(InputFile(Path(str(settings.file.path))), [(a, b) for a, b in pairs])


def read_hypotheses(text_file: TextFile, test: TestSet) -> list[str]:
    """Return one translation for each source. Blank lines beyond the last do not count."""
    file = open_text(text_file)
    if test.keys and keyed_text.is_keyed(file):
        texts = keyed_text.read_texts(file)
        if missing := [key for key in test.keys if key not in texts]:
            raise HalfpintError(
                f"{file} lacks {len(missing):,} of the {len(test.keys):,} texts in {test.origin}, "
                f"such as {missing[0]}. Give a translation of all of them."
            )
        return [texts[key] for key in test.keys]
    lines = _lines(file)
    if not _count_to_last_text(lines) <= len(test.sources) <= len(lines):
        raise _unequal(file, len(lines), test.origin, len(test.sources))
    return lines[: len(test.sources)]


def _from_pairs(origin: InputFile, pairs: list[tuple[str, str]]) -> TestSet:
    if not any(map(all, pairs)):
        raise HalfpintError(f"{origin} and its references hold no pairs. Give a test set.")
    _check_size(origin, len(pairs))
    return TestSet(origin, [source for source, _ in pairs], [target for _, target in pairs])


def _lines(file: InputFile) -> list[str]:
    if keyed_text.is_keyed(file):
        return list(keyed_text.read_texts(file).values())
    check_is_plain_text(file)
    lines = list(islice(file.check_encoding(file.lines(), strict=True), MAX_LINES + 1))
    _check_size(file, len(lines))
    return [line.rstrip() for line in lines]


def _check_size(file: InputFile, line_count: int) -> None:
    if line_count > MAX_LINES:
        raise HalfpintError(f"{file} has over {MAX_LINES:,} lines. Give a part of it.")


def _count_to_last_text(lines: list[str]) -> int:
    return max((number for number, line in enumerate(lines, start=1) if line), default=0)


def _unequal(file: InputFile, count: int, other: InputFile, other_count: int) -> HalfpintError:
    return HalfpintError(
        f"{file} has {count:,} lines, but {other} has {other_count:,}. Line N must belong to "
        "line N, and only LF or CRLF ends a line."
    )
