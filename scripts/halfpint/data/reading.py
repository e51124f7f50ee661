"""Streaming users' plain-text files as normalized lines and aligned pairs."""

from collections.abc import Iterator
from itertools import islice, repeat, zip_longest

from halfpint.config.corpora import TextFile
from halfpint.data.download import locate
from halfpint.data.stored import Stored
from halfpint.text.lines import CHUNK_BYTES, UNDECODABLE
from halfpint.text.normalize import normalize
from halfpint.utils.errors import HalfpintError

TOLERATED_SHARE = 0.01  # Of a training file's lines, that may be faulty.
COUNTED_BYTES = 1 << 26


def open_text(file: TextFile) -> Stored:
    whole = Stored(locate(file), file.encoding)
    if len(members := whole.members()) != 1:
        raise HalfpintError(
            f"{whole} holds {len(members)} files, where one was expected. "
            "If it holds both languages, give it as {file: …}."
        )
    return members[0]


def read_text(file: Stored, *, strict: bool = False) -> Iterator[str]:
    """A file's lines, less the blank ones at its end.

    A line with undecodable bytes comes out as UNDECODABLE, or is an error if `strict`.
    """
    number = blanks = undecodable = first_undecodable = 0
    for number, raw in enumerate(file.lines(), start=1):
        if UNDECODABLE in raw:
            undecodable += 1
            first_undecodable = first_undecodable or number
            if strict:
                raise file.wrongly_encoded(f"line {number}")
            line = UNDECODABLE
        else:
            line = normalize(raw)
        if not line:
            blanks += 1
            continue
        if blanks:
            yield from repeat("", blanks)
            blanks = 0
        yield line
    if undecodable > TOLERATED_SHARE * (number - blanks):
        extent = f" ({undecodable:,} of {number - blanks:,} lines are not)"
        raise file.wrongly_encoded(f"line {first_undecodable}", extent)


def read_aligned(first: Stored, second: Stored, *, strict: bool) -> Iterator[tuple[str, str]]:
    sources, targets = read_text(first, strict=strict), read_text(second, strict=strict)
    for aligned, (source, target) in enumerate(zip_longest(sources, targets)):
        if source is None or target is None:
            source_lines = aligned + (source is not None) + sum(1 for _ in sources)
            target_lines = aligned + (target is not None) + sum(1 for _ in targets)
            raise HalfpintError(
                f"{first} has {source_lines:,} lines, but {second} has {target_lines:,}. "
                "Line N must translate line N. Only LF or CRLF ends a line, and blank lines at "
                "a file's end do not count."
            )
        yield source, target


def checked_rows(file: Stored, *, strict: bool) -> Iterator[str]:
    """Raw lines, of a format that has more than text on them, under the same rule for bad bytes."""
    number, faulty, first = 0, 0, 0
    for number, line in enumerate(file.rows(), start=1):
        if UNDECODABLE in line:
            faulty, first = faulty + 1, first or number
            if strict:
                raise file.wrongly_encoded(f"line {number}")
        yield line
    if faulty > TOLERATED_SHARE * number:
        raise file.wrongly_encoded(f"line {first}", f" ({faulty:,} of {number:,} lines are not)")


def estimate_lines(file: TextFile) -> int:
    """Exact for a small file. Of a large one, it reads only the beginning."""
    stored = open_text(file)
    with stored.path.open("rb") as opened:
        chunks = islice(stored.chunks(opened), COUNTED_BYTES // CHUNK_BYTES)
        counts = [(chunk.count(b"\n"), opened.tell()) for chunk in chunks]
    lines = sum(count for count, _ in counts)
    if len(counts) < COUNTED_BYTES // CHUNK_BYTES:
        return lines
    return round(lines * stored.path.stat().st_size / counts[-1][1])
