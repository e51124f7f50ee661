"""Streaming users' plain-text files as normalized lines and aligned pairs."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import BinaryIO

import webencodings
from xopen import xopen

from halfpint.config.data import ParallelFiles, TextFile
from halfpint.data.download import locate
from halfpint.messages import HalfpintError
from halfpint.text.lines import CHUNK_BYTES, MARK_ERRORS, UNDECODABLE, split_lines
from halfpint.text.normalize import normalize

TOLERATED_UNDECODABLE_SHARE = 0.01
COUNTED_BYTES = 1 << 26


def read_text(file: TextFile, *, strict: bool = False) -> Iterator[str]:
    """A file's lines, less the blank ones at its end.

    A line with undecodable bytes comes out as UNDECODABLE, or is an error if `strict`.
    """
    path = locate(file)
    number = blanks = undecodable = first_undecodable = 0
    for number, raw in enumerate(raw_lines(path, file.encoding), start=1):
        if number == 1 and raw.lstrip().lower().startswith(("<!doctype html", "<html")):
            raise HalfpintError(f"{path} is a web page, not a corpus. Download the file again.")
        if UNDECODABLE in raw:
            undecodable += 1
            first_undecodable = first_undecodable or number
            if strict:
                raise _wrong_encoding(path, file.encoding, number, "")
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
    if undecodable > TOLERATED_UNDECODABLE_SHARE * (number - blanks):
        extent = f" ({undecodable:,} of {number - blanks:,} lines are not)"
        raise _wrong_encoding(path, file.encoding, first_undecodable, extent)


def read_pairs(files: ParallelFiles, *, strict: bool = False) -> Iterator[tuple[str, str]]:
    sources, targets = (
        read_text(files.source, strict=strict),
        read_text(files.target, strict=strict),
    )
    for aligned, (source, target) in enumerate(zip_longest(sources, targets)):
        if source is None or target is None:
            source_lines = aligned + (source is not None) + sum(1 for _ in sources)
            target_lines = aligned + (target is not None) + sum(1 for _ in targets)
            raise HalfpintError(
                f"{locate(files.source)} has {source_lines:,} lines, but {locate(files.target)} "
                f"has {target_lines:,}. Line N must translate line N. Only LF or CRLF ends "
                "a line, and blank lines at a file's end do not count."
            )
        yield source, target


def raw_lines(path: Path, encoding: str) -> Iterator[str]:
    text, _ = webencodings.iter_decode(_chunks(path), encoding, errors=MARK_ERRORS)
    return chain.from_iterable(split_lines(text, str(path)))


def estimate_lines(file: TextFile) -> int:
    """Exact for a small file. Of a large one, it reads only the beginning."""
    path = locate(file)
    with path.open("rb") as stored:
        chunks = islice(_chunks(path, stored), COUNTED_BYTES // CHUNK_BYTES)
        counts = [(chunk.count(b"\n"), stored.tell()) for chunk in chunks]
    lines = sum(count for count, _ in counts)
    return round(lines * path.stat().st_size / counts[-1][1]) if counts else 0


def _chunks(path: Path, stored: BinaryIO | None = None) -> Iterator[bytes]:
    try:
        # Through an external program, a truncated .zst can read without an error.
        with xopen(stored or path, "rb", threads=0) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")
    except Exception as error:  # Each decompressor has its own class, and xopen picks among them.
        raise HalfpintError(f"cannot read {path}: {error}. Copy or download it again.") from None


def _wrong_encoding(path: Path, encoding: str, line: int, extent: str) -> HalfpintError:
    return HalfpintError(
        f"{path}, line {line}: not valid {encoding}{extent}. Name the file's real `encoding` in "
        "the config, as in {path: …, encoding: latin1}."
    )
