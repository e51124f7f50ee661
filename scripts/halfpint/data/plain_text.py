"""Stream users' plain-text files as normalized lines and as parallel pairs."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat, zip_longest

from halfpint.config.corpora import TextFile
from halfpint.data import keyed_text
from halfpint.data.download import locate
from halfpint.data.file_formats import SUFFIXES, detect_format, refuse_unsupported
from halfpint.data.input_file import InputFile
from halfpint.data.readers import Pair
from halfpint.text.lines import CHUNK_BYTES, UNDECODABLE
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError

COUNTED_BYTES = 1 << 26
SAMPLE_LINES, MIN_SAMPLE_LINES = 200, 3

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:.*\}\s*')
# IWSLT's training files have such lines around each talk.
_TALK_METADATA = re.compile(
    r"</?(?:doc|url|keywords|speaker|talkid|title|description|translator|reviewer)[ >]"
)


def open_text(file: TextFile) -> InputFile:
    """Return the configured file, or its only member if it is an archive."""
    archive = InputFile(locate(file), file.encoding)
    if len(members := archive.members()) != 1:
        raise HalfpintError(
            f"{archive} holds {len(members)} files, where one was expected. "
            "If it holds both languages, give it as {file: …}."
        )
    return members[0]


def read_normalized(file: InputFile, *, strict: bool = False) -> Iterator[str]:
    """Yield normalized lines, except trailing blank ones. An invalid line becomes UNDECODABLE."""
    if keyed_text.is_keyed(file):
        return iter(keyed_text.read_texts(file).values())
    check_is_plain_text(file)
    return file.check_encoding(_normalize_lines(file.lines()), strict=strict)


def check_is_plain_text(file: InputFile) -> None:
    """Raise if the file's lines would be markup, or the bytes of a binary format."""
    name = detect_format(file)
    # A table may have just one column, and a line of text may well start as JSON does.
    is_text = name in ("csv", "tsv") or (name == "jsonl" and file.suffix not in SUFFIXES[name])
    if name and not is_text:
        raise HalfpintError(
            f"{file} is no plain text, but in the format {name}. Give it alone, as {{file: …}}."
        )
    refuse_unsupported(file)
    sample = list(filter(str.strip, islice(file.lines(), SAMPLE_LINES)))
    if len(sample) >= MIN_SAMPLE_LINES and (structure := _structure(sample, name)):
        raise HalfpintError(
            f"{file} is no plain text, but {structure}. Give a file with one sentence on each "
            "line, or, if this one holds both languages, give it alone, as {file: …}."
        )


def _structure(lines: list[str], format_name: str | None) -> str | None:
    """Return what all these lines are, if they hold fields and not just sentences."""
    if all("\t" in line.strip() for line in lines):
        return "a table with tabs between its columns"
    if all(_JSON_OBJECT.fullmatch(line) for line in lines):
        return "JSON Lines"
    for separator in ",;" if format_name == "csv" else "":
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=separator))
            # Prose has a space after each comma.
            if len({*map(len, rows)}) == 1 and all(row[1:] and row[1][:1] != " " for row in rows):
                return "a table of several columns"
    return None


def _normalize_lines(lines: Iterator[str]) -> Iterator[str]:
    blank_count = 0
    for raw in lines:
        if not (line := UNDECODABLE if UNDECODABLE in raw else normalize(raw)):
            blank_count += 1
            continue
        if blank_count:
            yield from repeat("", blank_count)
            blank_count = 0
        yield line


def read_parallel(
    first: InputFile, second: InputFile, warnings: list[str], *, strict: bool
) -> Iterator[Pair]:
    """Yield the lines of two files in pairs, and raise if their line counts differ."""
    if keyed_text.is_keyed(first) and keyed_text.is_keyed(second):
        yield from keyed_text.pair_by_key(first, second, warnings).values()
        return
    sources, targets = read_normalized(first, strict=strict), read_normalized(second, strict=strict)
    has_talks = next(first.text_chunks()).startswith(("<url>", "<doc docid="))
    for pair_count, (source, target) in enumerate(zip_longest(sources, targets)):
        if source is None or target is None:
            source_lines = pair_count + (source is not None) + sum(1 for _ in sources)
            target_lines = pair_count + (target is not None) + sum(1 for _ in targets)
            raise HalfpintError(
                f"{first} has {source_lines:,} lines, but {second} has {target_lines:,}. "
                "Line N must translate line N. Only LF or CRLF ends a line, and blank lines at "
                "a file's end do not count."
            )
        if not (has_talks and _TALK_METADATA.match(source)):
            yield source, target


def estimate_lines(text_file: TextFile) -> int:
    """Count a small file's lines. For a large file, extrapolate from the first COUNTED_BYTES."""
    file, max_chunks = open_text(text_file), COUNTED_BYTES // CHUNK_BYTES
    if keyed_text.is_keyed(file) or file.path.is_dir():
        return sum(1 for _ in read_normalized(file))
    with file.path.open("rb") as stream:
        chunks = islice(file.byte_chunks(stream), max_chunks)
        counts = [(chunk.count(b"\n"), stream.tell()) for chunk in chunks]
    lines = sum(count for count, _ in counts)
    if len(counts) < max_chunks:
        return lines
    return round(lines * file.path.stat().st_size / (counts[-1][1] or COUNTED_BYTES))
